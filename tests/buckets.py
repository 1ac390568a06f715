"""S3 for the tests: a moto server on loopback."""

import io
import itertools
import threading
from contextlib import contextmanager

import boto3
import polars as pl
import pytest
import s3fs
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

_numbers = itertools.count()


@contextmanager
def moto_server(folder):
    """Yields a client. Meanwhile the AWS settings in the environment lead to this server and to no other."""
    store, rules = DomainDispatcherApplication(create_backend_app), []

    def application(environ, respond):
        if any(rule(Request(environ)) for rule in list(rules)):
            return Response("<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", 403)(
                environ, respond
            )
        return store(environ, respond)

    # One request at a time: moto's conditional put is not atomic among threads, as that of S3 is.
    server = make_server("127.0.0.1", 0, application)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint, nowhere = f"http://127.0.0.1:{server.port}", str(folder / "none")
    settings = {
        **dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"), endpoint),
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), nowhere),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in "AWS_PROFILE", "AWS_SESSION_TOKEN":
            patch.delenv(name, raising=False)
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        client = boto3.client("s3", endpoint_url=endpoint)
        client.refusing = rules  # A request for which one of these functions is true gets a 403.
        yield client
        s3fs.S3FileSystem.clear_instance_cache()
    server.shutdown()


class Bucket:
    def __init__(self, client):
        self._client, self._name = client, f"bucket-{next(_numbers)}"
        self.url, self.out = f"s3://{self._name}", f"s3://{self._name}/out"
        client.create_bucket(Bucket=self._name)

    def put(self, key, content):
        if isinstance(content, pl.DataFrame):
            (content.write_csv if key.endswith(".csv") else content.write_parquet)(buffer := io.BytesIO())
            content = buffer.getvalue()
        self._client.put_object(Bucket=self._name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self._client.get_object(Bucket=self._name, Key=key)["Body"].read()

    def delete(self, key):
        self._client.delete_object(Bucket=self._name, Key=key)

    def listing(self):
        return [one["Key"] for one in self._client.list_objects_v2(Bucket=self._name).get("Contents", [])]
