"""Files in SMPL's layout, made from the built-in body: the real ones are licensed."""

import pickle
import sys
import types

import numpy as np
import pytest
import scipy.sparse

from bodyveil.bodies.body import Body
from bodyveil.bodies.model import default_model
from bodyveil.bodies.smpl import SMPL_PARENTS


def plain_smpl():
    model = default_model()
    body = Body(model, model.mean_shape)
    nearest = np.linalg.norm(body.vertices - body.joints[:, None], axis=2).argmin(1)
    return {
        "v_template": body.vertices,
        "shapedirs": model.surface.shape_directions,
        "posedirs": np.zeros((len(body.vertices), 3, 207), np.int8),
        "J_regressor": 1.0 * (np.arange(len(body.vertices)) == np.pad(nearest, (0, 2), "edge")[:, None]),
        "weights": np.pad(model.surface.weights, [(0, 0), (0, 2)]),
        "kintree_table": np.array([SMPL_PARENTS, range(24)]),
        "f": model.faces,
    }


def chumpy_pickle(arrays, protocol):
    """Written with a chumpy that is gone again by the time it is read."""
    module = types.ModuleType("chumpy.ch")
    module.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    wrapped = module.Ch()
    vars(wrapped).update(x=arrays["shapedirs"], _dirty_vars={"x"}, _itr=None)
    entries = {
        "shapedirs": wrapped,
        "J_regressor": scipy.sparse.csc_matrix(arrays["J_regressor"]),
        "bs_style": "lbs",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "chumpy", types.ModuleType("chumpy"))
        patch.setitem(sys.modules, "chumpy.ch", module)
        return pickle.dumps(arrays | entries, protocol)
