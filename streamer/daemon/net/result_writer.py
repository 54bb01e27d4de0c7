"""Encodes and sends one topic's results, in the forms that the options ask for."""

from streamer.core.results import Results
from streamer.core.stream import Stream
from streamer.daemon.net.result_socket import ResultSink
from streamer.daemon.options import Options
from streamer.formats.wire import other_outputs
from streamer.formats.wire import samples as wire
from streamer.formats.wire.results import encode_results


class ResultWriter:
    def __init__(self, topic: str, sink: ResultSink, options: Options) -> None:
        self._topic, self._send, self._flat = topic, sink.send, options.flat
        self._out = wire.FORECAST + topic.encode()
        self._encode = other_outputs.encode_binary if options.output == "binary" else encode_results

    def write(self, results: Results, lag: float) -> None:
        for payload in self._encode(results, lag):
            self._send(self._out, payload)
        if self._flat:
            for topic, payload in other_outputs.encode_flat(self._topic, results, self._flat):
                self._send(topic, payload)

    def echo(self, stream: Stream, block: wire.WireBlock) -> None:
        """Pass the rows on as they came, numbered as their results are."""
        seq, history = block.seq, stream.history
        if seq is None:
            newest = history.seq[history.span(history.oldest)][-16:].max(initial=-1)
            seq = max(0, int(newest) + 1 - block.rows)
        rows = {k: wire.write_rows(v) for k, v in (("x", block.x), ("u", block.u)) if v is not None}
        self._send(wire.SAMPLES + self._topic.encode(), wire.pack(rows | {"seq": seq}))

    def end(self, total: int) -> None:
        self._send(self._out, wire.pack({"end": True, "seq": total}))
