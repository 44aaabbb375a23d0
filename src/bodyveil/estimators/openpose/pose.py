"""OpenPose as an estimator, over the makers' weights or an ONNX file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.errors import ModelError
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.openpose.decode import JOINTS, decode
from bodyveil.estimators.openpose.network import FIELD_CHANNELS, MAP_CHANNELS, read_makers_network
from bodyveil.estimators.protocols import Heatmaps
from bodyveil.estimators.tensors import choose_device, to_image
from bodyveil.photos.frames import Box, Frame, Pixels, Size
from bodyveil.photos.people import Person

_HEIGHT, _WIDEST = 368, 1312
_STRIDE = 8
_SHORTEST_SIDE = 96
"""On a thinner strip, the network takes the edges for people."""
_GREY = 128 / 255


class OpenPose:
    """Finds everyone in one pass at one scale: 368 px high, unless the file fixes its input's size.

    A network that takes channels first is fed as the makers' is, BGR levels / 256 - 0.5. One that takes
    channels last is fed as the TensorFlow port's is, BGR levels from 0 to 255.
    """

    joints: tuple[str, ...] = JOINTS

    def __init__(self, path: Path | str, device: str | torch.device = "auto") -> None:
        path = Path(path)
        self.name, self.device = f"openpose:{path.name}", choose_device(device)
        if not path.is_file():
            raise ModelError(f"There is no file {path}. OpenPose needs body_pose_model.pth or an ONNX file.")
        self.network: Callable[[Tensor], list[Tensor]]
        if path.suffix.lower() in (".pth", ".pt"):
            self.network = read_makers_network(path).to(self.device)
            self._channels_last, self.fixed_size = False, None
        else:
            self.network = network = ImageNetwork(path, self.device)
            self._channels_last, self.fixed_size = network.channels_last or network.is_tflite, network.size
            self._maps_and_fields(network.tried((_SHORTEST_SIDE, _SHORTEST_SIDE)))

    def find(self, pixels: Pixels) -> list[Person]:
        with torch.no_grad():
            heatmaps, fields = self.heatmaps_and_fields(to_image(pixels, self.device))
        people = decode(heatmaps.maps.contiguous().cpu().numpy(), fields.cpu().numpy())
        return [person.through(heatmaps.frame) for person in people]

    def heatmaps(self, image: Tensor, person: Person) -> Heatmaps:
        """Of the whole photo, so other people's joints are in them too."""
        return self.heatmaps_and_fields(image)[0]

    def heatmaps_and_fields(self, image: Tensor) -> tuple[Heatmaps, Tensor]:
        photo_height, photo_width = image.shape[2:]
        (width, height), (padded_width, padded_height) = self._sizes((photo_width, photo_height))
        resized = functional.interpolate(image, (height, width), mode="bilinear", antialias=True)
        padding = (0, padded_width - width, 0, padded_height - height)
        maps, fields = self._run(functional.pad(resized, padding, value=_GREY))
        covered = Box(0, 0, photo_width * padded_width / width, photo_height * padded_height / height)
        return Heatmaps(maps[: len(JOINTS)], Frame.of_box(covered, (maps.shape[2], maps.shape[1]))), fields

    def _sizes(self, photo_size: Size) -> tuple[Size, Size]:
        """The photo's size inside the network's input, and that input's size."""
        room = self.fixed_size or (_WIDEST, _HEIGHT)
        scale = min(room[0] / photo_size[0], room[1] / photo_size[1])
        width, height = (max(round(side * scale), 1) for side in photo_size)
        padded_width, padded_height = (
            max(side + -side % _STRIDE, _SHORTEST_SIDE) for side in (width, height)
        )
        return (width, height), self.fixed_size or (padded_width, padded_height)

    def _run(self, image: Tensor) -> tuple[Tensor, Tensor]:
        levels = 255 * image.flip(1)
        return self._maps_and_fields(self.network(levels if self._channels_last else levels / 256 - 0.5))

    def _maps_and_fields(self, outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Where a file gives every stage, the last one counts."""
        stacks = [x[0].permute(2, 0, 1) if self._channels_last else x[0] for x in outputs if x.ndim == 4]
        by_channels = {len(stack): stack for stack in stacks}
        if (joined := by_channels.get(MAP_CHANNELS + FIELD_CHANNELS)) is not None:
            return joined[:MAP_CHANNELS], joined[MAP_CHANNELS:]
        if not {MAP_CHANNELS, FIELD_CHANNELS} <= by_channels.keys():
            raise ModelError(
                f"{self.name} is not an 18-joint OpenPose: it must give {MAP_CHANNELS} heatmaps and "
                f"{FIELD_CHANNELS} affinity fields, but its outputs have {list(by_channels)} channels."
            )
        maps, fields = by_channels[MAP_CHANNELS], by_channels[FIELD_CHANNELS]
        if maps.shape[1:] != fields.shape[1:]:
            raise ModelError(f"{self.name} gives heatmaps and affinity fields of different sizes.")
        return maps, fields
