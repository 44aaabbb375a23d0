"""DINOv2's forward pass on its hub weights.

Importing transformers takes 2.5 s, which every `check` would pay. A test holds the two to the same numbers.
"""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional


class Dinov2(nn.Module):
    """Frozen, for square images of `pixels` a side."""

    def __init__(self, folder: Path, pixels: int) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        self.patch, self.heads = config["patch_size"], config["num_attention_heads"]
        self.epsilon, self.layers = config["layer_norm_eps"], config["num_hidden_layers"]
        with safe_open(folder / "model.safetensors", "pt") as file:
            for name in file.keys():  # noqa: SIM118 (not a dict)
                self.register_buffer(name.replace(".", "/"), file.get_tensor(name), persistent=False)
        positions = _resized(self._tensor("embeddings/position_embeddings"), pixels // self.patch)
        self.register_buffer("embeddings/position_embeddings", positions, persistent=False)

    def forward(self, normalised: Tensor) -> Tensor:
        """The last tokens: batch x (the class token and the patches) x width."""
        projection = self._pair("embeddings/patch_embeddings/projection")
        patches = functional.conv2d(normalised, *projection, stride=self.patch).flatten(2).mT
        first = self._tensor("embeddings/cls_token").expand(len(patches), -1, -1)
        tokens = torch.cat([first, patches], 1) + self._tensor("embeddings/position_embeddings")
        for index in range(self.layers):
            tokens = self._block(tokens, f"encoder/layer/{index}")
        return self._norm(tokens, "layernorm")

    def _block(self, tokens: Tensor, name: str) -> Tensor:
        normed = self._norm(tokens, f"{name}/norm1")
        query, key, value = (
            self._linear(normed, f"{name}/attention/attention/{part}").unflatten(2, (self.heads, -1))
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (query, key, value)))
        mixed = self._linear(attended.transpose(1, 2).flatten(2), f"{name}/attention/output/dense")
        tokens = tokens + self._tensor(f"{name}/layer_scale1/lambda1") * mixed
        hidden = functional.gelu(self._linear(self._norm(tokens, f"{name}/norm2"), f"{name}/mlp/fc1"))
        return tokens + self._tensor(f"{name}/layer_scale2/lambda1") * self._linear(hidden, f"{name}/mlp/fc2")

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return functional.linear(tokens, *self._pair(name))

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[-1:], *self._pair(name), eps=self.epsilon)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensor(f"{name}/weight"), self._tensor(f"{name}/bias")

    def _tensor(self, name: str) -> Tensor:
        return getattr(self, name)


def _resized(positions: Tensor, side: int) -> Tensor:
    """The position embeddings for a grid of `side` patches. The class token's comes first."""
    grid = positions[:, 1:].mT.unflatten(2, (round((positions.shape[1] - 1) ** 0.5), -1))
    resized = functional.interpolate(grid, (side, side), mode="bicubic")
    return torch.cat([positions[:, :1], resized.flatten(2).mT], 1)
