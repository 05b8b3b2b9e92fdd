"""A recurrent transducer for speech: LSTM encoder, LSTM predictor, and a joint network over every pair of steps."""

import torch
from torch import nn

FEATURES, SYMBOLS = 240, 29


class Transducer(nn.Module):
    def __init__(self, encoder: int, predictor: int, joint: int) -> None:
        super().__init__()
        self.before_stacking = nn.LSTM(FEATURES, encoder, num_layers=2, batch_first=True)
        self.after_stacking = nn.LSTM(2 * encoder, encoder, num_layers=3, batch_first=True)
        self.symbols = nn.Embedding(SYMBOLS, predictor)
        self.predictor = nn.LSTM(predictor, predictor, num_layers=2, batch_first=True)
        self.from_audio, self.from_text = nn.Linear(encoder, joint), nn.Linear(predictor, joint)
        self.scores = nn.Linear(joint, SYMBOLS)
        # With PyTorch's own initial weights, the audio would fade out within five layers and go unchecked.
        for name, weight in self.named_parameters():
            if "weight_ih" in name:
                nn.init.normal_(weight, std=2 / weight.shape[1] ** 0.5)

    def forward(self, audio: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """Scores for the next symbol, by batch, encoder step and position in the text."""
        frames = self.before_stacking(audio)[0]
        heard = self.after_stacking(frames.unflatten(1, (-1, 2)).flatten(2))[0]
        said = self.predictor(self.symbols(text))[0]
        return self.scores(torch.relu(self.from_audio(heard)[:, :, None] + self.from_text(said)[:, None]))
