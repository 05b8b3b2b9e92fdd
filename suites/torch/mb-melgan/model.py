"""Multi-Band MelGAN's generator: a mel spectrogram becomes four sub-bands, which a filter bank joins into speech."""

import math

import torch
from torch import nn

MELS, CHANNELS, BANDS, UPSAMPLING, SLOPE = 80, 384, 4, (2, 5, 5), 0.2


class Residual(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.LeakyReLU(SLOPE),
            nn.ReflectionPad1d(dilation),
            nn.Conv1d(channels, channels, 3, dilation=dilation),
            nn.LeakyReLU(SLOPE),
            nn.Conv1d(channels, channels, 1),
        )
        self.skip = nn.Conv1d(channels, channels, 1)

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        return self.skip(signal) + self.body(signal)


def synthesis_filters(taps: int = 62, cutoff: float = 0.142, beta: float = 9.0) -> torch.Tensor:
    """A pseudo-QMF bank: one Kaiser-windowed low-pass filter, shifted to each band by a cosine."""
    time, band = torch.arange(taps + 1) - taps / 2, torch.arange(BANDS)[:, None]
    prototype = cutoff * torch.sinc(cutoff * time) * torch.kaiser_window(taps + 1, periodic=False, beta=beta)
    return 2 * prototype * torch.cos((2 * band + 1) * math.pi / (2 * BANDS) * time - (-1) ** band * math.pi / 4)


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers, width = [nn.ReflectionPad1d(3), nn.Conv1d(MELS, CHANNELS, 7)], CHANNELS
        for scale in UPSAMPLING:
            padding = {"padding": scale // 2 + scale % 2, "output_padding": scale % 2}
            layers += [nn.LeakyReLU(SLOPE), nn.ConvTranspose1d(width, width // 2, 2 * scale, scale, **padding)]
            width //= 2
            layers += [Residual(width, 3**depth) for depth in range(4)]
        self.bands = nn.Sequential(*layers, nn.LeakyReLU(SLOPE), nn.ReflectionPad1d(3), nn.Conv1d(width, BANDS, 7))
        self.register_buffer("filters", BANDS * synthesis_filters()[None])
        # With PyTorch's own initial weights, the input would fade out and the output would be the biases alone.
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
                inputs = layer.in_channels * layer.kernel_size[0] / layer.stride[0]
                nn.init.normal_(layer.weight, std=0.9 / inputs**0.5)

    def forward(self, mels: torch.Tensor) -> torch.Tensor:
        bands = torch.tanh(self.bands(mels))
        with_zeros_between = nn.functional.pad(bands[..., None], (0, BANDS - 1)).flatten(2)
        return nn.functional.conv1d(with_zeros_between, self.filters, padding=self.filters.shape[-1] // 2)
