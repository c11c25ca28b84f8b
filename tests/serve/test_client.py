"""The client is light, and its results have the keys of the service's own messages."""

import subprocess
import sys
from typing import get_args

from naim_ray import client as types


def test_the_client_imports_neither_ray_nor_torch():
    script = "import sys; sys.modules.update(ray=None, torch=None); import naim_ray.client"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_result_is_the_message_that_its_type_names(client, data, scheduled_audit):
    results = [
        (types.ServedModel, client.model()),
        (types.Predictions, client.predict(data.rows[:1])),
        (types.Tables, client.tables()),
        (types.Job, next(client.jobs())),
        (types.AuditEntry, next(client.audits())),
        (types.ScheduleStatus, client.schedules()[0]),
    ]
    for kind, result in results:
        message = get_args(kind)[1]
        message.model_validate(result)
        assert result.keys() == message.model_fields.keys()
