"""Against a moto server on loopback."""

import json
import sys
from functools import partial

import polars as pl
import pytest
from buckets import Bucket, moto_server

import featsift
from featsift import GateError, InputError
from featsift.pipeline.load import load
from featsift.pipeline.run import start_run
from featsift.remote import s3
from featsift.schemas.manifest import location_of
from featsift.spec.read import read_spec
from featsift.store.prune import prune
from featsift.store.published import successor
from featsift.store.retention import sort_runs
from featsift.store.verify import verify

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("aws")) as client:
        yield client


@pytest.fixture
def bucket(client):
    yield Bucket(client)
    client.refusing.clear()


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
    assert [(run["status"]) for run in json.loads(cli("history", bucket.out, "--json")[1])] == [
        "published",
        "superseded",
    ]
    assert "rollback" in cli("history", bucket.out)[1]


@pytest.mark.parametrize(
    "path", ["parts", "parts/", "parts/*/*.parquet", "parts/*", "parts/**", "text/*", "text/*.csv", "a[1].csv"]
)
def test_globs_and_folders(job, bucket, path):
    for marker in "parts", "parts/", "parts/_SUCCESS", "parts/day=0", "parts/day=1_$folder$", "text/", "text/_SUCCESS":
        bucket.put(marker, b"")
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
    assert bucket.listing() == ["empty.csv"]


@pytest.mark.parametrize("other", ["a//x.parquet", "a/./x.parquet", "a/x.parquet/y.parquet"])
def test_two_keys_never_share_a_file(job, bucket, other):
    bucket.put("parts/a/x.parquet", job.frame), bucket.put(f"parts/{other}", job.frame)
    with pytest.raises(InputError, match="are one path on a disk"):
        job.run(input=f"{bucket.url}/parts")


@pytest.mark.parametrize(
    "logs",
    [
        {"_spark_metadata/0": b'v1\n{"path": "s3a://b/t/day=1/p-tid-1-a.parquet", "action": "add"}'},
        {"day=1/_committed_1": b'{"added": ["p-tid-1-a.parquet"], "removed": []}', "day=1/_started_2": b""},
    ],
)
def test_what_spark_did_not_commit_is_not_read(job, bucket, logs):
    for key, content in ({f"day=1/p-tid-{number}-a.parquet": job.frame for number in (1, 2)} | logs).items():
        bucket.put(f"t/{key}", content)
    for path in "t", "t/*/*.parquet", "t/day=1/p*":
        assert job.run(input=f"{bucket.url}/{path}").input.rows == 400


@pytest.mark.parametrize("change", ["replaced", "deleted", "added"])
def test_a_load_that_is_retried_reads_one_listing(job, bucket, monkeypatch, change):
    for name in "abc":
        bucket.put(f"parts/{name}.parquet", job.frame)

    def get_then_change(get_file, key, path):
        get_file(key, path)
        if key.endswith("a.parquet") and change == "deleted":
            bucket.delete("parts/a.parquet"), bucket.delete("parts/b.parquet")
        elif key.endswith("a.parquet"):
            bucket.put(f"parts/{'a' if change == 'replaced' else 'd'}.parquet", job.frame.head(100))

    with start_run(read_spec(job.spec, {"input": f"{bucket.url}/parts"})) as run:
        with monkeypatch.context() as patch, s3(bucket.url) as files:
            patch.setattr(files, "get_file", partial(get_then_change, files.get_file))
            with pytest.raises(OSError, match="changed while it was being downloaded"):
                load(run)
        assert load(run).table.rows == {"replaced": 900, "deleted": 400, "added": 1300}[change]


def test_a_refusal_is_not_taken_for_a_missing_object(job, bucket, client, cli):
    data = bucket.put("secret/data.parquet", job.frame)
    job.run(output=bucket.out)
    client.refusing.append(lambda request: "secret" in request.url or "features.parquet" in request.url)
    for path in data, f"{bucket.url}/secret", f"{bucket.url}/secret/*.parquet":
        with pytest.raises(InputError, match="is refused"):
            job.run(input=path)
    assert "is refused" in cli("verify", bucket.out)[2]


def test_access_to_the_two_folders_is_enough(job, bucket, client):
    bucket.put("parts/a.parquet", job.frame)

    def elsewhere(request):
        key = request.args.get("prefix", request.path[1:].partition("/")[2])
        return not key.startswith(("parts/", "out/"))

    client.refusing.append(elsewhere)
    for path in "parts", "parts/*.parquet", "parts/a.parquet":
        assert job.run(input=f"{bucket.url}/{path}", output=bucket.out).input.rows == 400


def run_ids(bucket):
    return sorted({key.split("/")[2] for key in bucket.listing() if key.startswith("out/runs/")})


def test_prune_spares_the_published_the_pinned_and_the_young_unfinished(job, bucket, cli):
    pinned, old = (job.run(k, output=bucket.out) for k in (1, 2))
    running, published = job.begun(output=bucket.out), job.run(3, output=bucket.out)
    foreign = "20200101T000000000000Z-aaaa"
    bucket.put(f"out/runs/{foreign}/mine.txt", b"")
    assert cli("pin", location_of(pinned))[0] == 0
    assert f"removed {old.run_id}  old" in cli("prune", bucket.out, "--keep", 1)[1]
    assert run_ids(bucket) == [foreign, pinned.run_id, running.run_id, published.run_id]
    assert cli("verify", location_of(pinned))[0] == cli("pin", location_of(pinned), "--remove")[0] == 0
    assert f"removed {running.run_id}  abandoned" in cli("prune", bucket.out, "--keep", 0, "--abandoned-after", 0)[1]
    assert run_ids(bucket) == [foreign, published.run_id]
    assert sum("/.cache/" in key for key in bucket.listing()) == 2
    assert cli("verify", bucket.out)[0] == 0
    assert (
        cli("prune", bucket.url, "--keep", 0)[0]
        == cli("prune", bucket.out, "--keep", 0, "--abandoned-after", "nan")[0]
        == 2
    )


@pytest.mark.parametrize("command", ["pin", "publish"])
def test_a_run_that_is_claimed_after_prune_chose_it_stays_whole(job, bucket, cli, monkeypatch, command):
    old, _ = (job.run(k, output=bucket.out) for k in (1, 2))

    def sort_then_claim(*given):
        found = sort_runs(*given)
        assert cli(command, location_of(old))[0] == 0
        return found

    monkeypatch.setattr("featsift.store.prune_bucket.sort_runs", sort_then_claim)
    assert prune(bucket.out, 0).removed == {}
    verify(featsift.read_manifest(location_of(old)))


def test_a_run_that_is_being_published_by_hand_is_not_pruned(job, bucket, cli, monkeypatch):
    old, _ = (job.run(k, output=bucket.out) for k in (1, 2))

    def prune_then_go_on(*given):
        assert prune(bucket.out, 0).kept[old.run_id] == "being published"
        return successor(*given)

    monkeypatch.setattr("featsift.store.published.successor", prune_then_go_on)
    assert cli("publish", location_of(old))[0] == cli("verify", bucket.out)[0] == 0


def test_without_the_extra_it_is_named(job, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(InputError, match=r"featsift\[s3\]"):
        job.run(output=bucket.out)


@pytest.mark.parametrize("key", ["input", "output"])
def test_other_schemes_are_refused(job, key):
    with pytest.raises(InputError, match="kind of URL"):
        job.run(**{key: f"file://{job.data}"})
