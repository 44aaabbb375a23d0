"""Small valid files of each kind, as trees that `mutated` can change."""

import numpy as np
from google.protobuf import json_format
from onnx import helper, numpy_helper

from tests.estimators import onnx_files, tflite_files
from tests.estimators.onnx_files import floats, ints
from tests.estimators.tflite_files import File, record, schema, window


def onnx_models():
    """Each operator behind a convolution of a colour image, and the smallest YOLO, OpenPose and mask."""
    conv, node = (lambda name, result: helper.make_node("Conv", ["x", name], [result])), helper.make_node
    yolo = [
        conv("score", "logits"),
        conv("rest", "others"),
        node("Sigmoid", ["logits"], ["scores"]),
        node("Split", ["others", "parts"], ["box", "joints"], axis=1),
        node("Concat", ["box", "scores", "joints"], ["maps"], axis=1),
        node("Reshape", ["maps", "rows"], ["y"]),
    ]
    weights = {"score": floats(1, 4, 1, 1), "rest": floats(55, 4, 1, 1)}
    known = [
        onnx_files.model_of(yolo, weights | {"parts": ints(4, 51), "rows": ints(1, 56, -1)}, ["y"]),
        onnx_files.model_of([conv("w", "y")], {"w": floats(57, 4, 1, 1)}, ["y"]),
    ]
    models = [_on_an_image(model, 7, 6) for model in onnx_files.CASES + 5 * known]
    mask = onnx_files.model_of([conv("w", "y")], {"w": floats(1, 4, 1, 1)}, ["y"])
    return [*models, _on_an_image(mask, 24, 24)]


def _on_an_image(source, height, width):
    model = type(source).FromString(source.SerializeToString())
    graph = model.graph
    graph.input[0].CopyFrom(helper.make_tensor_value_info("image", 1, (1, 3, height, width)))
    graph.node.insert(0, helper.make_node("Conv", ["image", "colours"], ["x"]))
    graph.initializer.append(numpy_helper.from_array(floats(4, 3, 1, 1), "colours"))
    for stored in graph.initializer:
        if (array := numpy_helper.to_array(stored)).size <= 8:  # as numbers, which can be changed one by one
            stored.CopyFrom(helper.make_tensor(stored.name, stored.data_type, array.shape, array.ravel()))
    return json_format.MessageToDict(model, use_integers_for_enums=True)


def tflite_models():
    files = [case.values[0] for case in tflite_files.CASES]
    files += 5 * [tflite_files.quantised(0.02), tflite_files.sparse()]
    return [_behind_a_convolution(schema.ModelT.InitFromPackedBuf(data)) for data in files]


def _behind_a_convolution(model):
    file, graph = File(), model.subgraphs[0]
    file.tensors, file.operators, file.codes, file.buffers = (
        graph.tensors,
        [],
        model.operatorCodes,
        model.buffers,
    )
    image = file.tensor((1, 7, 6, 3))
    file.operator("CONV_2D", [image, floats(4, 1, 1, 3), floats(4)], [0], "Conv2D", **window(1))
    graph.operators, graph.inputs = file.operators + graph.operators, [image]
    return model


def bundle_networks():
    """A detector and a landmark network whose outputs are pieces of the input, in MediaPipe's shapes."""
    return [
        _pieces(224, [(1, 2254, 12), (1, 2254, 1)]),
        _pieces(256, [(1, 195), (1, 1), (1, 256, 256, 1), (1, 64, 64, 39)]),
    ]


def _pieces(side, shapes):
    file, outputs = File(), []
    flat = file.operator("RESHAPE", [file.tensor((1, side, side, 3))], [file.tensor((1, 3 * side**2))])
    for shape in shapes:
        size = np.int32([1, np.prod(shape)])
        piece = file.operator("SLICE", [flat, np.int32([0, 0]), size], [file.tensor(size.tolist())])
        outputs.append(file.operator("RESHAPE", [piece], [file.tensor(shape)]))
    graph = record("SubGraph", tensors=file.tensors, operators=file.operators, inputs=[0], outputs=outputs)
    return record("Model", version=3, subgraphs=[graph], operatorCodes=file.codes, buffers=file.buffers)


def keypoint_files():
    def numbers(count):
        return [number for joint in range(count) for number in (30.0 + joint % 5, 10.0 + 4 * joint, 2)]

    person = {"image_id": 7, "keypoints": numbers(17), "segmentation": [[20.0, 5, 50, 5, 50, 90, 20, 90]]}
    return [
        {"version": 1.3, "people": [{"pose_keypoints_2d": numbers(25)}, {"pose_keypoints": numbers(18)}]},
        {"images": [{"id": 7, "file_name": "7.jpg", "width": 80, "height": 100}], "annotations": [person]},
        [person],
    ]


def sequence():
    """Of 3DPW."""
    return {
        "betas": [np.zeros(10)],
        "genders": ["f"],
        "poses2d": [np.ones((3, 3, 18))],
        "campose_valid": [np.ones(3)],
        "cam_intrinsics": np.diag([1000.0, 1000, 1]),
    }
