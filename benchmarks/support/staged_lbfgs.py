"""The keypoint objective in torch, minimised in SMPLify's stages by L-BFGS: the baseline for our solver."""

import torch

from bodyveil.bodies.body import LIMBS, ORIENTATION, POSE, POSITION, SHAPE, Body
from bodyveil.bodies.detectors import errors_m
from bodyveil.bodies.fitting.keypoint_term import KeypointTerm
from bodyveil.bodies.fitting.priors import (
    HIGHEST_ANGLES,
    LEAN_SPREAD,
    LIMIT_SOFTNESS_RAD,
    LOWEST_ANGLES,
    pose_prior,
)
from bodyveil.bodies.fitting.solver import geman_mcclure
from bodyveil.bodies.skeleton import MOVED_BY, PARENTS, cross_matrices

PRIOR_WEIGHTS = (30, 10, 3, 1)
"""The priors are relaxed stage by stage, ending at the objective itself."""
ITERATIONS_A_STAGE = 100


class TorchObjective:
    """Poses only the landmarks, not the mesh, so that the baseline does no needless work."""

    def __init__(self, term: KeypointTerm, like: Body) -> None:
        self.term, self.model = term, like.model
        self.errors_px = errors_m(term.keypoints.names)[:, None] * term.pixels_per_metre

    def __call__(self, parameters: torch.Tensor, prior_weight: float = 1) -> torch.Tensor:
        tensor, term, prior = torch.as_tensor, self.term, pose_prior()
        shape, angles = parameters[SHAPE], parameters[LIMBS]
        rotations, placed = self._posed(parameters)
        camera = term.camera
        xy = camera.focal_px * placed[:, :2] / -placed[:, 2:] * tensor([1, -1]) + tensor(camera.size) / 2
        squared = ((xy - tensor(term.keypoints.xy)) / tensor(self.errors_px)).square().sum(1)
        keypoints = tensor(term.keypoints.confidence) @ geman_mcclure(squared, term.reach)

        offsets = (angles - tensor(prior.means))[..., None]
        pose = ((offsets.mT @ tensor(prior.precisions) @ offsets).ravel() + tensor(prior.costs)).min()
        excess = angles - angles.clamp(tensor(LOWEST_ANGLES), tensor(HIGHEST_ANGLES))
        limits = (excess / LIMIT_SOFTNESS_RAD).square().sum()
        lean = (rotations[0, 2, 1] / LEAN_SPREAD) ** 2
        return keypoints + lean + prior_weight * (pose + limits + shape @ shape)

    def _posed(self, parameters: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        tensor, pose = torch.as_tensor, parameters[POSE].reshape(-1, 3)
        angle = (pose.square().sum(1) + 1e-12).sqrt()[:, None, None]
        generators = tensor(cross_matrices(torch.eye(3).double().numpy())).reshape(3, 9)
        cross = (pose @ generators).reshape(-1, 3, 3) / angle
        chain = list(torch.eye(3) + angle.sin() * cross + (1 - angle.cos()) * cross @ cross)
        for child in range(1, len(chain)):
            chain[child] = chain[PARENTS[child]] @ chain[child]
        rotations = torch.stack(chain) @ tensor(self.model.to_t_pose)

        joints, marks = (
            (tensor(points.template) + tensor(points.shape_directions) @ parameters[SHAPE])[..., None]
            for points in (self.model.joints, self.term.landmarks)
        )
        parents, carriers = PARENTS.clip(0), self.term.landmarks.weights.argmax(1)
        bones = (rotations[parents] @ (joints - joints[parents]))[..., 0]
        posed = parameters[POSITION] + tensor(MOVED_BY) @ bones
        return rotations, posed[carriers] + (rotations[carriers] @ (marks - joints[carriers]))[..., 0]


def staged_lbfgs(term: KeypointTerm, start: Body) -> Body:
    """First the body's place and turn alone, then everything."""
    objective = TorchObjective(term, start)
    place, rest = (
        torch.tensor(part, requires_grad=True)
        for part in (start.parameters[: ORIENTATION.stop], start.parameters[ORIENTATION.stop :])
    )
    for free, weight in [([place], 1), *(([place, rest], weight) for weight in PRIOR_WEIGHTS)]:
        optimiser = torch.optim.LBFGS(
            free, max_iter=ITERATIONS_A_STAGE, tolerance_change=1e-3, line_search_fn="strong_wolfe"
        )

        def closure(optimiser=optimiser, weight=weight):
            optimiser.zero_grad()
            energy = objective(torch.cat([place, rest]), weight)
            energy.backward()
            return energy

        optimiser.step(closure)
    return start.with_parameters(torch.cat([place, rest]).detach().numpy())
