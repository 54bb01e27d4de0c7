"""Several processes behind one set of endpoints, on this machine or on a cluster.

                  ┌▶ worker 0: a daemon for its share of the streams ─┐
    sources ▶ front ▶ worker 1 ───────────────────────────────────────┼▶ front ▶ results
                  └▶ …                                                ┘

The front is the process that holds the endpoints. A launcher starts the workers' processes, and
says when one has ended. Each connects to the front, which has a slot for each worker. The front
sends a message to one process only, and takes results only from the process that holds the slot. So
no result is published twice, even if the launcher is wrong about which processes are alive.
"""
