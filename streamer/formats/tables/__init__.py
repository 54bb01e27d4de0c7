"""One reader for recordings: `recording.open_recording(path, options)`.

    text (layout, header) ─┐
    binary ────────────────┴▶ Table ▶ numbers, dates ▶ Spool ▶ time, roles, codes ▶ Recording

The file is parsed once, into a temporary file of numbers. So every decision can look at all of
it, a mistake shows before any work starts, and memory does not grow with its length.
"""
