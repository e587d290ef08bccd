"""The client of `service.image`, against real HTTP servers that behave well and badly."""

import contextlib
import json
import socket
import threading
import time
from collections import defaultdict

import pytest
from runtimes.probe_app import Server

from splitbed.apps import container
from splitbed.apps.api import AppTask
from splitbed.apps.calls import call_handle
from splitbed.apps.container import Container
from splitbed.apps.pages import Pages
from splitbed.apps.state import State


@contextlib.contextmanager
def serving(port=0, **options):
    with Server(("127.0.0.1", port), **options) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
            for connection in server.connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class Service:
    def __init__(self, server, timeout_s=30):
        self.app, self.pages = Container(server.server_port, timeout_s), defaultdict(Pages)

    def handle(self, ue):
        outcome = call_handle(
            self.app, self.pages[ue], AppTask(ue, 0, 0.0, "", "cat.jpg", 281), time.monotonic
        )
        outcome.apply_to(self.pages[ue])
        return outcome

    def seen(self, *ues):
        outcomes = [self.handle(ue) for ue in ues]
        return [outcome.detail or json.loads(outcome.result)["seen"] for outcome in outcomes]


@pytest.mark.parametrize("keep_alive", [True, False])
def test_state_is_given_back_only_when_the_connection_has_changed(keep_alive):
    with serving(keep_alive=keep_alive) as server:
        assert Service(server).seen(0, 1, 0, 0, 1) == [1, 1, 2, 3, 2]
    assert server.requests.count("GET") == 5
    assert server.requests.count("PUT") == (0 if keep_alive else 3)


def test_a_task_arrives_as_the_manual_says():
    with serving() as server:
        server.more = lambda task: task
        sent = {"id": "3-0", "ue": 3, "number": 0, "submitted_s": 0.0, "workload": "", "input": "cat.jpg"}
        assert json.loads(Service(server).handle(3).result) == {"seen": 1, **sent, "output": 281}


def test_a_server_may_close_idle_connections():
    with serving(idle_s=0.2) as server:
        service = Service(server)
        assert service.seen(0, 1) == [1, 1]
        while server.connections[-1].fileno() >= 0:
            time.sleep(0.01)
        assert service.seen(0, 1) == [2, 2]


def test_a_server_that_starts_again_gets_every_state_back():
    with serving() as first:
        service = Service(first)
        assert service.seen(0, 1, 1) == [1, 1, 2]
    with serving(first.server_port):
        assert service.seen(1, 0) == [3, 2]
    assert not service.app.answers()
    assert "ConnectionRefusedError" in service.handle(0).detail


def test_state_moves_to_another_server_and_is_dropped_from_the_first():
    with serving() as first, serving() as second:
        source, target = Service(first), Service(second)
        source.seen(0, 0, 1)
        target.pages[0] = source.pages[0]
        target.app.receive(State(target.pages[0]), 0)
        source.app.drop(0)
        assert (first.states, second.states) == ({1: 1}, {0: 2})
        assert target.seen(0) == [3]


@pytest.mark.parametrize(
    ("method", "mishap", "reason", "words"),
    [
        ("POST", "hang", "app_timeout", "POST /ues/1/tasks did not answer in 0.5 s"),
        ("POST", "error", "app_error", "answered 500: b'out of order'"),
        ("POST", "not-json", "app_error", "not JSON: b'<html>'"),
        ("POST", "not-http", "app_error", "BadStatusLine"),
        ("POST", "truncated", "app_error", "IncompleteRead"),
        ("POST", "endless", "app_error", "over 4 MB"),
        ("GET", "error", "app_error", "GET /ues/1/state answered 500"),
        ("GET", "truncated", "app_error", "IncompleteRead"),
        ("GET", "endless", "app_error", "over 8 MB"),
    ],
)
def test_a_bad_answer_fails_its_task_and_changes_no_state(method, mishap, reason, words, monkeypatch):
    monkeypatch.setattr(container, "MAX_VALUE_BYTES", 8_000_000)
    with serving() as server:
        service = Service(server, 0.5 if mishap == "hang" else 30)
        assert service.seen(0, 1) == [1, 1]
        server.mishap = lambda asked, *_: mishap if asked == method else None
        outcome = service.handle(1)
        assert outcome.reason == reason
        assert words in outcome.detail
        assert service.app.answers()
        server.mishap = lambda *_: None
        assert service.seen(0, 1) == [2, 2]
