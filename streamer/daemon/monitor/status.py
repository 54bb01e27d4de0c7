"""Builds the daemon's status in plain values, for `ctl status` and the metrics."""

import time
from typing import Any

from streamer.daemon.monitor.requests import MAX_LISTED_SAVED
from streamer.daemon.topics.table import TopicTable
from streamer.daemon.topics.topic import Topic


def daemon_status(table: TopicTable, name: str | None = None) -> dict[str, Any]:
    services, now = table.services, time.monotonic()
    topics = table.topics if name is None else {name: table.topics[name]}
    saved = services.state_folder.saved if services.state_folder else set()
    return {
        "totals": table.totals(),
        "events": dict(services.reporter.counts),
        "searches": {**services.searches.counts, "worker": services.searches.worker_pid},
        "listening": services.sink.has_subscriber,
        "backlog_bytes": table.backlog_bytes,
        "streams": {name: _topic_status(topic, now) for name, topic in topics.items()},
        "saved": sorted(saved - table.topics.keys())[:MAX_LISTED_SAVED],
    }


def _topic_status(topic: Topic, now: float) -> dict[str, Any]:
    status: dict[str, Any] = {**topic.counts, "lag": topic.backlog.lag(now)}
    status["idle"] = now - topic.received_at
    if topic.published is not None:
        stream = topic.published.stream
        status |= {"names": stream.channels, "input_names": stream.inputs, "dt": stream.dt}
        status |= {"learnt": stream.count, "counters": dict(stream.counters)}
        status["coverage"] = stream.settings.coverage
    if (newest := topic.newest) is not None:
        status |= {"seq": int(newest.seq[-1]), "status": str(newest.status[-1])}
        status |= {"split": str(newest.split[-1]), "reason": newest.reason[-1]}
    if (saver := topic.saver) is not None:
        status |= {"folder": str(saver.folder.path), "saved_at": saver.saved_at}
        status["save_failure"] = saver.failure
    return status
