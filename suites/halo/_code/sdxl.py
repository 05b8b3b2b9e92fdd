"""Stable Diffusion XL: its parts, and the pipeline that joins them."""

import clip_text
import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from torch import Tensor, nn

TOY_UNET = {
    "sample_size": 8,
    "block_out_channels": (16, 32),
    "layers_per_block": 1,
    "norm_num_groups": 8,
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
    "attention_head_dim": (1, 2),
    "cross_attention_dim": 64,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 8,
    "projection_class_embeddings_input_dim": 80,
}
TOY_VAE = {
    "sample_size": 16,
    "block_out_channels": (16, 32),
    "layers_per_block": 1,
    "norm_num_groups": 8,
    "down_block_types": ("DownEncoderBlock2D",) * 2,
    "up_block_types": ("UpDecoderBlock2D",) * 2,
}
GUIDANCE = 5.0
PROMPTS = 2  # The negative one, and the wanted one.
SIZES = 6  # The image's height and width before and after cropping, and the crop's corner.

Built = tuple[nn.Module, list[Tensor]]


class TextEncoders(nn.Module):
    def __init__(self, first: str | None, second: str | None, dtype: str) -> None:
        super().__init__()
        self.first, self.second = clip_text.load(first, dtype), clip_text.load(second, dtype, projected=True)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        both = [model(input_ids=ids, output_hidden_states=True) for model in (self.first, self.second)]
        return torch.cat([one.hidden_states[-2] for one in both], dim=-1), both[1].text_embeds


class Unet(nn.Module):
    def __init__(self, pretrained: str | None, dtype: str) -> None:
        super().__init__()
        model = UNet2DConditionModel.from_pretrained(pretrained) if pretrained else UNet2DConditionModel(**TOY_UNET)
        self.model = model.to(getattr(torch, dtype))

    def latents(self, count: int) -> Tensor:
        config = self.model.config
        return torch.randn(count, config.in_channels, config.sample_size, config.sample_size, dtype=self.model.dtype)

    def sizes(self) -> Tensor:
        pixels = 8 * self.model.config.sample_size
        return torch.tensor([[pixels, pixels, 0, 0, pixels, pixels]] * PROMPTS, dtype=self.model.dtype)

    def forward(self, latents: Tensor, time: Tensor, states: Tensor, pooled: Tensor, sizes: Tensor) -> Tensor:
        return self.model(latents, time, states, added_cond_kwargs={"text_embeds": pooled, "time_ids": sizes}).sample


class Decoder(nn.Module):
    """Always in fp32, since SDXL's VAE overflows in fp16."""

    def __init__(self, pretrained: str | None) -> None:
        super().__init__()
        self.model = AutoencoderKL.from_pretrained(pretrained) if pretrained else AutoencoderKL(**TOY_VAE)

    def forward(self, latents: Tensor) -> Tensor:
        return self.model.decode(latents.float() / self.model.config.scaling_factor).sample


class Pipeline(nn.Module):
    """Prompts and noise → an image, by Euler's method with classifier-free guidance."""

    def __init__(self, encoders: TextEncoders, unet: Unet, decoder: Decoder, steps: int) -> None:
        super().__init__()
        self.encoders, self.unet, self.decoder = encoders, unet, decoder
        schedule = EulerDiscreteScheduler(
            beta_start=0.00085,
            beta_end=0.012,
            beta_schedule="scaled_linear",
            timestep_spacing="leading",
            steps_offset=1,
        )
        schedule.set_timesteps(steps)
        self.first_sigma, self.sigmas = float(schedule.init_noise_sigma), schedule.sigmas.tolist()
        self.register_buffer("times", schedule.timesteps[:, None].clone())

    def forward(self, ids: Tensor, noise: Tensor, sizes: Tensor) -> Tensor:
        states, pooled = self.encoders(ids)
        latents = noise * self.first_sigma
        for step, time in enumerate(self.times):
            scaled = latents / (self.sigmas[step] ** 2 + 1) ** 0.5
            free, guided = self.unet(torch.cat([scaled] * PROMPTS), time, states, pooled, sizes).chunk(PROMPTS)
            latents = latents + (free + GUIDANCE * (guided - free)) * (self.sigmas[step + 1] - self.sigmas[step])
        return self.decoder(latents)


def text_encoders(text_encoder: str | None = None, text_encoder_2: str | None = None, dtype: str = "float32") -> Built:
    model = TextEncoders(text_encoder, text_encoder_2, dtype)
    return model, [clip_text.tokens(model.first, PROMPTS)]


def unet_step(unet: str | None = None, dtype: str = "float32") -> Built:
    model = Unet(unet, dtype)
    config, kind = model.model.config, model.model.dtype
    length = 77 if unet else clip_text.TOY["max_position_embeddings"]
    pooled_width = config.projection_class_embeddings_input_dim - SIZES * config.addition_time_embed_dim
    states = torch.randn(PROMPTS, length, config.cross_attention_dim, dtype=kind)
    pooled = torch.randn(PROMPTS, pooled_width, dtype=kind)
    return model, [model.latents(PROMPTS), torch.tensor([501.0]), states, pooled, model.sizes()]


def vae_decoder(vae: str | None = None) -> Built:
    model = Decoder(vae)
    config = model.model.config
    side = config.sample_size >> (len(config.block_out_channels) - 1)
    return model, [torch.randn(1, config.latent_channels, side, side)]


def pipeline(
    steps: int,
    text_encoder: str | None = None,
    text_encoder_2: str | None = None,
    unet: str | None = None,
    vae: str | None = None,
    dtype: str = "float32",
) -> Built:
    model = Pipeline(TextEncoders(text_encoder, text_encoder_2, dtype), Unet(unet, dtype), Decoder(vae), steps)
    return model, [clip_text.tokens(model.encoders.first, PROMPTS), model.unet.latents(1), model.unet.sizes()]
