"""Other programs' messages as blocks of samples. See docs/sources.md.

    frames ▶ a format's reader ▶ choose and rename ▶ decimate ▶ (join, across sources) ▶ blocks

No socket is touched here. `decoder.SourceDecoder` holds one source's stages.
"""
