"""Against a moto server on loopback."""

import io
import itertools
import json
import sys
import threading

import boto3
import polars as pl
import pytest
import s3fs
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import featsift
from featsift import GateError, InputError
from featsift.schemas.manifest import location_of
from featsift.store.verify import verify

_numbers = itertools.count()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # One request at a time: moto's conditional put is not atomic among threads, as that of S3 is.
    server = make_server("127.0.0.1", 0, DomainDispatcherApplication(create_backend_app))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint, nowhere = f"http://127.0.0.1:{server.port}", str(tmp_path_factory.mktemp("aws") / "none")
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
        yield boto3.client("s3", endpoint_url=endpoint)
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

    def keys(self):
        return [one["Key"] for one in self._client.list_objects_v2(Bucket=self._name).get("Contents", [])]


@pytest.fixture
def bucket(client):
    return Bucket(client)


def test_from_a_bucket_to_a_bucket(job, bucket, cli):
    data, local = bucket.put("data.parquet", job.frame), job.run()
    status, said, _ = cli("run", job.spec, "--direct", "--set", f"input={data}", "--output", f"{bucket.out}/")
    assert status == 0 and f"manifest  {bucket.out}/manifest.json" in said
    first = featsift.read_manifest(bucket.out)
    assert (first.input.path, first.input.fingerprint) == (data, local.input.fingerprint)
    features = pl.read_parquet(bucket.get(f"out/{first.artifacts['features'].path}"))
    assert features.equals(job.frame[["id", "x00", "x01", "y"]])

    second = job.run(3, input=data, output=bucket.out, report=True)
    assert [step.cached for step in second.steps] == [True, False]
    assert "  variance: " in cli("explain", bucket.out, "x02")[1]
    assert list(json.loads(cli("diff", job.out, bucket.out, "--json")[1])["added"]) == ["x02"]
    assert cli("verify", f"{bucket.out}/runs/{second.run_id}/02-variance")[0] == 0
    assert cli("apply", bucket.out, data, "--output", f"{bucket.url}/new.parquet")[0] == 0
    assert pl.read_parquet(bucket.get("new.parquet")).equals(job.frame[["id", "x00", "x01", "x02"]])
    assert "is the input" in cli("apply", bucket.out, data, "--output", data)[2]
    inside = f"{bucket.out}/{first.artifacts['features'].path}"
    assert "inside a run's folder" in cli("apply", bucket.out, data, "--output", inside)[2]

    assert cli("publish", f"{bucket.out}/runs/{first.run_id}")[0] == cli("verify", bucket.out)[0] == 0
    assert featsift.read_manifest(bucket.out).run_id == first.run_id
    bucket.put(f"out/{first.artifacts['features'].path}", b"other")
    assert "has changed" in cli("verify", bucket.out)[2]
    for command in ("pin", bucket.out), ("prune", bucket.out, "--keep", 1):
        assert "needs an output folder on a disk" in cli(*command)[2]


@pytest.mark.parametrize("path", ["parts", "parts/", "parts/*/*.parquet", "parts/day=*", "text/*.csv", "a[1].csv"])
def test_globs_and_folders(job, bucket, path):
    bucket.put("parts/", b"")
    bucket.put("parts/_SUCCESS", b"")
    bucket.put("parts-of-another/a.parquet", job.frame)
    bucket.put("a[1].csv", job.frame)
    for day, part in enumerate(job.frame.iter_slices(200)):
        bucket.put(f"parts/day={day}/a.parquet", part)
        bucket.put(f"text/{day}.csv", part)
    manifest = job.run(input=f"{bucket.url}/{path}")
    assert (manifest.input.rows, manifest.selected) == (400, ["x00", "x01"])
    assert ("day" in manifest.dropped) == path.startswith("parts")


@pytest.mark.parametrize("first_run", [True, False])
def test_a_run_that_publishes_between_the_look_and_the_put_is_not_overwritten(job, bucket, monkeypatch, first_run):
    if not first_run:
        job.run(output=bucket.out)
    slow, fast = (job.fitted(k, output=bucket.out) for k in (1, 3))
    swap = slow.output.swap

    def losing_the_race(decide):
        def decide_then_wait(current):
            content = decide(current)
            if not fast.was_published:
                fast.publish()
            return content

        swap(decide_then_wait)

    monkeypatch.setattr(slow.output, "swap", losing_the_race)
    slow.publish()
    assert not slow.was_published
    assert featsift.read_manifest(bucket.out).run_id == fast.run_id


def test_a_held_or_killed_run_leaves_the_manifest(job, bucket):
    old = job.run(1, output=bucket.out)
    with pytest.raises(GateError, match=f"kept at .{bucket.out}/runs/"):
        job.run(4, output=bucket.out, gates={"max_change": 0.5})
    process = job.start("paused.py", "run", job.spec, "--direct", "--output", bucket.out)
    assert process.stdout.readline().startswith("ready")
    process.kill()
    published = featsift.read_manifest(bucket.out)
    assert published.run_id == old.run_id and location_of(published) == f"{bucket.out}/manifest.json"
    verify(published)
    assert [step.cached for step in job.run(output=bucket.out).steps] == [True, True]


def test_faults_name_the_url(job, bucket):
    cases = {
        "matches no object": {"input": f"{bucket.url}/none.csv"},
        f'"{bucket.url}/empty.csv" is empty': {"input": bucket.put("empty.csv", b"")},
        "no such bucket": {"output": "s3://absent/out"},
        "names no bucket": {"input": "s3:///a.csv"},
        "wrong": {"output": bucket.out, "target": "wrong"},
    }
    for message, change in cases.items():
        with pytest.raises(InputError, match=message):
            job.run(**change)
    with pytest.raises(InputError, match="No such object"):
        featsift.read_manifest(bucket.out)
    assert bucket.keys() == ["empty.csv"]


def test_without_the_extra_it_is_named(job, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(InputError, match=r"featsift\[s3\]"):
        job.run(output=bucket.out)


@pytest.mark.parametrize("key", ["input", "output"])
def test_other_schemes_are_refused(job, key):
    with pytest.raises(InputError, match="kind of URL"):
        job.run(**{key: f"file://{job.data}"})
