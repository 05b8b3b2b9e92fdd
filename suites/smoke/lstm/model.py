"""An LSTM that classifies a short sequence."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(64, 128, batch_first=True)
        self.classes = nn.Linear(128, 10)

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return self.classes(self.lstm(sequence)[0][:, -1])
