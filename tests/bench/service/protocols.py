"""Message classes, from the descriptors that the build writes."""

from google.protobuf import descriptor_pb2, message_factory

SERVICE = "gridsnip.v1.GridsnipService"
ANY_SIZE = [("grpc.max_receive_message_length", -1)]


def load_messages(build):
    """A class for each full name."""
    descriptors = (build / "lib/bench_protocols.binpb").read_bytes()
    return message_factory.GetMessages(
        descriptor_pb2.FileDescriptorSet.FromString(descriptors).file
    )


def sample_request(messages, problem):
    """With its source inline."""

    def tensor(array):
        type = f"ELEMENT_TYPE_{array.dtype.name.upper()}"
        return {"type": type, "shape": array.shape, "data": array.tobytes()}

    scenario = problem.scenario
    options = {
        "size": {"height": scenario.crop[0], "width": scenario.crop[1]},
        "output_type": "ELEMENT_TYPE_FLOAT16" if scenario.normalise else "ELEMENT_TYPE_UINT8",
        "output_layout": "LAYOUT_NCHW",
    }
    if scenario.normalise:
        options |= {"mean": scenario.normalise[:1], "stddev": scenario.normalise[1:]}
    return messages["gridsnip.v1.SampleRequest"](
        sources=[
            {"encoded_image": problem.source.tobytes()}
            if scenario.jpeg
            else {"pixels": tensor(problem.source), "layout": "LAYOUT_NHWC"}
        ],
        region_kind=f"REGION_KIND_{scenario.kind.upper()}",
        regions=tensor(problem.regions),
        options=options,
    )
