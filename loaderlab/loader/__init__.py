"""`image_loader` and its cache; `pack` and `Shards`.

A batch goes through these modules in turn: `sampler`, `sources`, `decoding` (which uses `crop`,
`cache` and `resize`), `transforms`, `dataset` and `dataloader`.
"""
