"""The status endpoints against their response models."""

import contextlib
import sqlite3

import pytest

from tests.proxy.in_process import HOST_A, HOST_B, ManualClock, answer
from tests.support.fleets import chain_of
from tokenweir.core.jsonio import dumps
from tokenweir.proxy.status import models
from tokenweir.proxy.status.document import build_status, read_ledger

ENDPOINTS = [
    ("GET", "/healthz", models.Liveness),
    ("GET", "/status", models.Status),
    ("GET", "/status/sessions/ses_1", models.SessionAttempts),
    ("GET", "/v1/models", models.ModelList),
    ("POST", "/status/reset", models.ResetResult),
]


@pytest.fixture
def proxy(open_proxy, network):
    """A proxy whose one request failed over."""
    network.post(host="a.test").respond(429)
    network.post(host="b.test").mock(answer())
    proxy = open_proxy(chain_of(HOST_A, HOST_B), ManualClock())
    proxy.post().raise_for_status()
    return proxy


@pytest.mark.parametrize(("method", "path", "model"), ENDPOINTS)
def test_each_field_of_an_answer_is_declared(proxy, method, path, model):
    response = proxy.request(method, path).raise_for_status()
    assert model.model_validate(response.json(), extra="ignore").model_dump(exclude_unset=True) == response.json()


@pytest.mark.parametrize(("method", "path"), [*(endpoint[:2] for endpoint in ENDPOINTS), ("HEAD", "/healthz")])
def test_an_answer_has_the_protective_headers(proxy, method, path):
    headers = proxy.request(method, path).raise_for_status().headers
    assert (headers["cache-control"], headers["x-content-type-options"]) == ("no-store", "nosniff")


def test_the_model_changes_no_byte_of_the_status(proxy):
    services = proxy.services
    services.config_problem = "a path that is not UTF-8: \udcff"
    now = services.now()
    ledger = services.store.read(lambda connection: read_ledger(connection, services.snapshot, [], now)).result()
    document = build_status(services.snapshot, services.health, ledger, now, [services.config_problem])
    assert proxy.request("GET", "/status").content == dumps(document)


@pytest.mark.parametrize(
    ("table", "path"), [("sessions", "/status"), ("attempts", "/status/sessions/ses_1")], ids=["sessions", "attempts"]
)
def test_text_in_place_of_a_stored_number_is_passed_on(proxy, table, path):
    proxy.services.store.flush().result()
    with contextlib.closing(sqlite3.connect(proxy.services.store.path)) as database, database:
        database.execute(f"UPDATE {table} SET cost = 'damaged'")
    assert proxy.request("GET", path).json()[table][0]["cost"] == "damaged"
