"""The model under audit, behind one calling convention: RGB from 0 to 1, batch first."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from bodyveil.errors import BodyveilError, ModelError, PhotoError
from bodyveil.estimators.bmi.protocol import Crop
from bodyveil.estimators.graphs.image_network import in_words
from bodyveil.estimators.hardened import Base
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.photos.frames import Size
from bodyveil.studies.audit.answers import Answer, Reader, reader_for
from bodyveil.studies.audit.feed import Feed


class ModelFault(PhotoError):
    """The model gave no answer for one picture."""


@dataclass(frozen=True)
class Model:
    name: str
    run: Callable[[Tensor], Sequence[Tensor]]
    """A batch of pictures to the raw outputs."""
    device: torch.device
    feed: Feed = field(default_factory=Feed)
    reader: Reader | None = None
    """A user's model gets one from `introduced`."""
    channels_last: bool = False
    module: nn.Module | None = None
    """Holds the weights. A plain function has none."""
    base: Base | None = None
    run_whole: Callable[[Tensor], Sequence[Tensor]] | None = None
    """With the outputs that only fine-tuning needs."""
    framing: Crop | MediaPipePose | None = None
    """A catalog model's own way to crop."""
    batches: bool = False
    around: Callable[[], AbstractContextManager] = nullcontext
    """Entered for each call of the network."""

    @property
    def size(self) -> Size:
        return self.feed.size

    @property
    def joints(self) -> tuple[str, ...]:
        return self.reader.joints if self.reader else ()

    def __call__(self, image: Tensor) -> Answer:
        return self.answers(image)[0]

    def answers(self, images: Tensor, whole: bool = False) -> list[Answer]:
        if len(images) > 1 and not self.batches:
            return [self.answers(image[None], whole)[0] for image in images]
        assert self.reader is not None
        outputs = self._outputs(images, whole)
        each = [outputs] if len(images) == 1 else zip(*(output.split(1) for output in outputs), strict=True)
        try:
            answers = [self.reader.read(one) for one in each]
        except (ValueError, IndexError) as error:
            raise ModelFault(f"the model's answer cannot be read: {error}") from error
        for answer in answers:
            if not (answer.values if answer.maps is None else answer.maps).isfinite().all():
                raise ModelFault("the model answered NaN or infinity")
        return answers

    def introduced(self, images: Sequence[Tensor]) -> "Model":
        """Tries it on real pictures until one gets an answer, which shows what kind of model it is."""
        faults = []
        for image in images:
            try:
                with torch.no_grad():
                    reader = self.reader or reader_for(
                        self.name, self._outputs(image), self.feed, self.size, self.channels_last
                    )
                    model = replace(self, reader=reader)
                    return replace(model, batches=model._takes_batches(image))
            except ModelFault as fault:
                faults.append(fault)
        given = in_words(self.feed.fed(images[0]).shape)
        raise ModelError(
            f"{self.name} answers none of {len(faults)} pictures, given as {given}: "
            f"{str(faults[0]).rstrip('.')}. The size, the layout and the normalisation are options."
        )

    def _takes_batches(self, image: Tensor) -> bool:
        """A file may fix its batch at 1, and a function may average over all of it."""
        first, pair = self(image), torch.cat([image, image.flip(3) / 2])
        try:
            alone, together = [first, self(pair[1:])], replace(self, batches=True).answers(pair)
        except (ModelFault, RuntimeError, ValueError):
            return False
        return len(together) == 2 and all(
            torch.allclose(one.values, other.values, 1e-3, 1e-3)
            for one, other in zip(alone, together, strict=True)
        )

    def _outputs(self, images: Tensor, whole: bool = False) -> Sequence[Tensor]:
        run = self.run_whole if whole and self.run_whole else self.run
        try:
            with self.around():
                return run(self.feed.fed(images))
        except Exception as error:  # the user's own code
            kind = "" if isinstance(error, BodyveilError) else f"{type(error).__name__}: "
            cause = str(error).strip().partition("\n")[0][:300]
            raise ModelFault(f"the model raised {kind}{cause}") from error
