"""Connects to S3, and does what pyarrow cannot do there: conditional writes, and copies above 5 GiB."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

from pyarrow import fs

ONE_COPY_BYTES = 1 << 30
"""Larger objects are moved in parts. pyarrow would use one CopyObject, which Amazon refuses above 5 GiB."""
_LOST_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_SILENT_SECONDS = 300
"""A server sends nothing while it copies a large object. By default pyarrow gives up after 3 seconds."""
_RETRIES = 9
"""pyarrow doubles its pause from 25 ms, so these outlast about 13 seconds of errors such as 503 Slow Down."""


def _endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL")


def _region() -> str:
    """Return the region for both libraries. pyarrow reads only AWS_REGION, and boto3 only AWS_DEFAULT_REGION."""
    import boto3

    return os.environ.get("AWS_REGION") or boto3.Session().region_name or "us-east-1"


def filesystem(bucket: str) -> fs.S3FileSystem:
    """Return pyarrow's connection to a bucket. Only Amazon is asked for the bucket's region."""
    return fs.S3FileSystem(
        endpoint_override=_endpoint(),
        region=_region() if _endpoint() else fs.resolve_s3_region(bucket),
        connect_timeout=10,
        request_timeout=_SILENT_SECONDS,
        retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=_RETRIES),
    )


@functools.cache
def _client_for(endpoint: str | None) -> Any:
    import boto3
    from botocore.config import Config
    from botocore.handlers import add_expect_header

    config = Config(read_timeout=_SILENT_SECONDS, retries={"mode": "standard", "max_attempts": 5})
    client = boto3.Session().client("s3", endpoint_url=endpoint, region_name=_region(), config=config)
    # After an empty body that was announced with "Expect: 100-continue", the connection's next request hangs.
    client.meta.events.unregister("before-call.s3", add_expect_header)
    return client


def _client() -> Any:
    return _client_for(_endpoint())


def _bucket_and_key(uri: str) -> dict[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


@contextlib.contextmanager
def _as_os_error(uri: str, *expected: str) -> Iterator[None]:
    """Raise boto3's errors as `OSError`, as pyarrow does. An `expected` error code only ends the block."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        if not (isinstance(error, ClientError) and error.response["Error"]["Code"] in expected):
            raise OSError(f"{uri}: {error}") from error


def read_tagged(uri: str) -> tuple[bytes, str | None]:
    """Return an object's bytes and its ETag from one request. An absent object has no bytes and no tag."""
    with _as_os_error(uri, "NoSuchKey"):
        found = _client().get_object(**_bucket_and_key(uri))
        return found["Body"].read(), found["ETag"]
    return b"", None


def write_if(uri: str, content: bytes, tag: str | None) -> str | None:
    """Write an object if it still has this `tag`. Return its new tag, or None if another writer came first."""
    condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
    with _as_os_error(uri, *_LOST_RACE):
        return str(_client().put_object(**_bucket_and_key(uri), Body=content, **condition)["ETag"])
    return None


def move_in_parts(source: str, target: str, size: int) -> None:
    """Move a large object by having the server copy its parts. It appears whole or not at all.

    boto3's own `copy` demands an ETag that some servers do not keep for an object that was uploaded in parts.
    """
    client, starts = _client(), range(0, size, ONE_COPY_BYTES)
    with _as_os_error(target):
        upload = _bucket_and_key(target) | {
            "UploadId": client.create_multipart_upload(**_bucket_and_key(target))["UploadId"]
        }
        try:
            parts = []
            for number, start in enumerate(starts, 1):
                span = f"bytes={start}-{min(start + ONE_COPY_BYTES, size) - 1}"
                done = client.upload_part_copy(
                    **upload, PartNumber=number, CopySource=_bucket_and_key(source), CopySourceRange=span
                )
                parts.append({"PartNumber": number, "ETag": done["CopyPartResult"]["ETag"]})
            client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
        except BaseException:
            client.abort_multipart_upload(**upload)
            raise
        client.delete_object(**_bucket_and_key(source))
