from reference.model_ops import group_norm


def request(draw):
    dtype, channels_last = draw.dtype(), draw.one_of([None, None, 0])
    groups, each = draw.one_of([1, 2, 4, 6]), draw.one_of([1, 2, 3, 10, 20])
    batch, *image = draw.shape(3, 3, most=600, sizes=(1, 2, 3, 8, 12))
    channels = groups * each
    shape = (batch, *image, channels) if channels_last is None else (batch, channels, *image)
    channel_dtype = draw.dtype(1)
    return draw.request(
        draw.data(shape, dtype),
        draw.data((channels,), channel_dtype),
        draw.data((channels,), channel_dtype),
        groups=groups,
        activation=int(draw.index % 4 == 1),
        channels_last=channels_last,
        epsilon=draw.maybe(0.01),
        tunables={"CHUNK_LOADS": 2},  # Short shaders compile sooner.
        formula=group_norm,
    )


REQUESTS = {"com.microsoft.GroupNorm": request}
