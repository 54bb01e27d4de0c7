"""Several processes behind one set of endpoints, on this machine or on a cluster.

                  ┌▶ worker 0: a daemon for its share of the streams ─┐
    sources ▶ front ▶ worker 1 ───────────────────────────────────────┼▶ front ▶ outlet
                  └▶ …                                                ┘

An engine starts the workers' processes, and says when one has ended. Each process then connects to
the front. The front hands a message to one process only, and takes results only from the process
that holds the seat, so no result is published twice whatever the engine believes.
"""
