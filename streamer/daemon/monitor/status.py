"""What the daemon says of itself, in plain values: the source of `ctl status` and the metrics."""

import time
from typing import Any

from streamer.daemon.monitor.requests import MAX_LISTED_SAVED
from streamer.daemon.topics.table import TopicTable
from streamer.daemon.topics.topic import Topic


def hub_status(hub: TopicTable, topic: str | None = None) -> dict[str, Any]:
    host, now = hub.host, time.monotonic()
    feeds = hub.feeds if topic is None else {topic: hub.feeds[topic]}
    saved = host.store.saved if host.store else set()
    return {
        "totals": hub.totals(),
        "events": dict(host.reporter.counts),
        "searches": {**host.searches.counts, "worker": host.searches.worker_pid},
        "listening": host.outlet.is_heard,
        "backlog_bytes": hub.backlog_bytes,
        "streams": {name: _feed_status(feed, now) for name, feed in feeds.items()},
        "saved": sorted(saved - hub.feeds.keys())[:MAX_LISTED_SAVED],
    }


def _feed_status(feed: Topic, now: float) -> dict[str, Any]:
    status: dict[str, Any] = {**feed.counts, "lag": feed.backlog.lag(now)}
    status["idle"] = now - feed.heard_at
    if feed.tracked is not None:
        stream = feed.tracked.stream
        status |= {"names": stream.channels, "input_names": stream.inputs, "dt": stream.dt}
        status |= {"learnt": stream.count, "counters": dict(stream.counters)}
        status["coverage"] = stream.settings.coverage
    if (newest := feed.newest) is not None:
        status |= {"seq": int(newest.seq[-1]), "status": str(newest.status[-1])}
        status |= {"split": str(newest.split[-1]), "reason": newest.reason[-1]}
    if (keeper := feed.keeper) is not None:
        status |= {"folder": str(keeper.shelf.folder), "saved_at": keeper.saved_at}
        status["save_failure"] = keeper.failure
    return status
