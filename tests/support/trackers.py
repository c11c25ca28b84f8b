"""What TensorBoard and MLflow would show."""

import struct

from tensorboardX.proto.event_pb2 import Event


def scalars(folder):
    """By name, then by step. A record is its length, a checksum, the event, and another checksum."""
    found = {}
    for file in folder.iterdir():
        content = file.read_bytes()
        while content:
            (length,) = struct.unpack_from("<Q", content)
            event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
            for value in event.summary.value:
                found.setdefault(value.tag, {})[event.step] = value.simple_value
    return found


def mlflow_run(uri):
    import mlflow

    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("naim-ray").experiment_id])
    return run
