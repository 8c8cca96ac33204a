import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(client):
    """Two worker processes, which run whatever Dask computes during the test."""
    client.wait_for_workers(2, timeout=60)
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client
