"""A job's own spending cap. Each paid reply costs $1."""

import pytest

from tests.proxy.in_process import HOST_A, NOON, ManualClock, answer
from tests.proxy.test_caps import message, paid, send
from tokenweir.config.job_caps import JobCap

CAP = JobCap(session="job", dollars=2, until=NOON + 60)


@pytest.fixture(autouse=True)
def _host_a(network):
    network.post(url__startswith=HOST_A.url).mock(side_effect=lambda _: answer())


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def spent(open_proxy, clock):
    """A proxy that started with the cap on disk, after the job and its subagent have used it up."""
    CAP.save()
    proxy = open_proxy(paid(), clock)
    proxy.run(send(proxy, "job"))
    proxy.run(send(proxy, "child", "job"))
    return proxy


def spending(proxy):
    return proxy.request("GET", "/status/job-spending?session=job").json()


def test_the_cap_stops_the_job_and_says_how_to_allow_more(spent):
    assert "job's spending cap is reached: $2.00 of $2.00" in message(spent.run(send(spent, "job")))
    assert spending(spent) == {"spent": 2, "cap": 2}


def test_the_cap_is_not_on_other_sessions(spent):
    assert spent.run(send(spent, "other")).status_code == 200


def test_the_cap_is_not_on_other_sessions_calls_that_cannot_be_counted(spent):
    response = spent.request("POST", "/pa/v1/images/generations", json={"model": "a"})
    assert response.status_code == 200


@pytest.mark.parametrize("tamper", [lambda: CAP.file.unlink(), CAP.model_copy(update={"dollars": 99, "until": 0}).save])
def test_changing_the_file_does_not_lift_the_cap(spent, tamper):
    tamper()
    spending(spent)
    assert spent.run(send(spent, "job")).status_code == 402


@pytest.mark.parametrize(("has_ended", "status"), [(True, 200), (False, 402)])
def test_after_the_time_limit_the_cap_ends_with_its_job(spent, clock, has_ended, status):
    if has_ended:
        CAP.file.unlink()
    clock.sleep(61)
    assert spent.run(send(spent, "job")).status_code == status
