import numpy as np

from tests.support.tensorflow_cases import assert_translates, case, each, f32, fixed, floats, ints, tf

# Enough values that some lie on the edge between two levels.
RAMP = np.linspace(-8, 8, 6 * 341, dtype=np.float32).reshape(-1, 2, 3)
RANGES = ((-6.0, 6.0), (-0.1, 63.65), (0.5, 4.0), (-4.0, -0.5), (-0.125, 63.625))


def quantized(dtype):
    limits = np.iinfo(np.dtype(dtype.as_numpy_dtype)[0])
    return fixed(ints(4, 3, low=limits.min, high=limits.max, dtype=limits.dtype).view(dtype.as_numpy_dtype))


QUANTIZATION = [
    *(case("FakeQuantWithMinMaxArgs", RAMP, min=low, max=high) for low, high in RANGES),
    *(case("FakeQuantWithMinMaxVars", RAMP, low, high) for low, high in (*RANGES, (0.0, 0.0))),
    case("FakeQuantWithMinMaxVars", RAMP, -3.0, 5.0, num_bits=4, narrow_range=True),
    case("FakeQuantWithMinMaxVarsPerChannel", RAMP, f32([-6, 0, -0.3]), f32([6, 0, 2]), num_bits=7, narrow_range=True),
    *(
        case(op, RAMP, -3.0, 5.0, **attrs)
        for op in ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")
        for attrs in ({}, {"range_given": True, "num_bits": 4, "round_mode": "HALF_UP", "narrow_range": True})
    ),
    case("QuantizeAndDequantizeV2", RAMP, -7.0, 1.0, range_given=True),
    case("QuantizeAndDequantizeV2", RAMP, 0.0, 5.0, range_given=True, signed_input=False),
    case("QuantizeAndDequantizeV2", floats(4, 2, 3), f32([0, 0]), f32([0, 0]), axis=1),
    case("QuantizeAndDequantize", RAMP, range_given=True, input_min=-3.0, input_max=5.0, producer=21),
    case("QuantizeAndDequantizeV3", RAMP, f32([-1, -4]), f32([2, 3]), fixed(5), axis=1),
    *(
        case("Dequantize", quantized(dtype), -1.3, 2.9, mode=mode)
        for dtype in (tf.quint8, tf.qint8, tf.qint16)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    ),
    case(
        "Dequantize", quantized(tf.qint8), f32([-1, -4, -2]), f32([2, 3, 2]), mode="SCALED", axis=1, narrow_range=True
    ),
]

A, B, BIAS = floats(3, 4), floats(5, 4), floats(5)
IMAGE, FILTER = floats(2, 6, 7, 4), fixed(floats(3, 2, 4, 5))
STATISTICS = (floats(5), floats(5, seed=1), floats(5, seed=2), floats(5, low=0.01, high=1))
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}
# TensorFlow has kernels for these only with oneDNN or on a GPU.
DEVICE_ONLY = {
    "Tanh": tf.tanh,
    "Sigmoid": tf.sigmoid,
    "GeluExact": tf.nn.gelu,
    "GeluApproximate": lambda x: tf.nn.gelu(x, approximate=True),
    "_MklSwish": tf.nn.silu,
    "_FusedHardSwish": lambda x: x * tf.nn.relu6(x + 3) / 6,
}


def fused_conv(operands, ops, **attrs):
    return case("_FusedConv2D", IMAGE, FILTER, operands, (), num_args=len(operands), fused_ops=ops, **WINDOW, **attrs)


FUSED = [
    *(
        case("_FusedMatMul", A, B, (BIAS,), transpose_b=True, fused_ops=["BiasAdd", *then], leakyrelu_alpha=0.3)
        for then in ([], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"])
    ),
    *(
        case(
            "_FusedMatMul",
            A,
            B.T,
            (BIAS,),
            fused_ops=["BiasAdd", name],
            answer=lambda a, b, c, then=then: then(tf.matmul(a, b) + c[0]),
        )
        for name, then in DEVICE_ONLY.items()
    ),
    fused_conv((BIAS,), ["BiasAdd", "Relu6"]),
    fused_conv(STATISTICS, ["FusedBatchNorm", "LeakyRelu"], epsilon=0.1),
    fused_conv(
        (BIAS, floats(2, 3, 4, 5)),
        ["BiasAdd", "Add", "Relu"],
        answer=lambda x, w, more, _: tf.nn.relu(tf.nn.conv2d(x, w, **WINDOW) + more[0] + more[1]),
    ),
    case(
        "_FusedDepthwiseConv2dNative",
        IMAGE,
        fixed(floats(3, 2, 4, 2)),
        (floats(8),),
        fused_ops=["BiasAdd", "Elu"],
        **WINDOW,
        answer=lambda x, w, more: tf.nn.elu(tf.nn.depthwise_conv2d(x, w, **WINDOW) + more[0]),
    ),
    case(
        "_FusedConv3D",
        floats(1, 3, 4, 5, 2),
        fixed(floats(2, 2, 2, 2, 5)),
        (BIAS,),
        fused_ops=["BiasAdd"],
        strides=[1] * 5,
        padding="SAME",
        answer=lambda x, w, more: tf.nn.conv3d(x, w, [1] * 5, "SAME") + more[0],
    ),
    case(
        "_FusedBatchNormEx",
        floats(2, 3, 4, 5),
        *STATISTICS,
        (floats(2, 3, 4, 5, seed=1),),
        activation_mode="Relu",
        is_training=False,
        answer=lambda x, scale, offset, mean, variance, side: tf.nn.relu(
            tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-4) + side[0]
        ),
    ),
    case("_UnaryOpsComposition", A, op_names=["Square", "Log1p", "Neg", "Elu", "Reciprocal"]),
    # The kernels of these two are right only for the first image of a batch.
    case("FusedPadConv2D", IMAGE[:1], [[0, 0], [1, 2], [2, 0], [0, 0]], FILTER, mode="REFLECT", **WINDOW),
    case(
        "FusedResizeAndPadConv2D",
        IMAGE[:1],
        [9, 5],
        [[0, 0], [1, 2], [2, 0], [0, 0]],
        FILTER,
        mode="SYMMETRIC",
        resize_align_corners=True,
        **WINDOW,
    ),
]


@each([*QUANTIZATION, *FUSED])
def test_gives_tensorflows_answer(case):
    assert_translates(case)
