"""Ordinary data for each lesson's fix, with the answers that follow from how it was made.

A trial takes the fix as a module. It runs in a fresh process, in an empty folder.
"""

TRIALS = {
    "01_astype_copies": "arrays.patches",
    "02_decoding": "photographs.centre_crops",
    "03_pipelines": "photographs.both_crops",
    "04_lazy_crop": "arrays.tiles",
    "05_from_a_buffer": "arrays.json_files",
    "06_cached_preprocessing": "arrays.point_clouds",
    "07_faster_but_different": "photographs.reader_and_psnr",
    "08_workers_and_threads": "photographs.albumentations",
    "09_your_own_pipeline": "photographs.whole_loader",
    "10_a_row_at_a_time": "tables.tensors",
    "11_stalls": "workers.settings",
    "12_workers_memory": "workers.paths",
    "13_cold_storage": "storage.rows_and_shards",
    "14_chunks": "storage.hdf5",
    "15_tables": "tables.windows",
    "16_video": "video.frames",
    "17_remote_storage": "storage.remote",
    "18_rescue_a_training_job": "job.script",
    "19_several_gpus": "whole_jobs.several_ranks",
    "20_starting_and_resuming": "whole_jobs.resuming",
    "lesson_template": "arrays.rows_in_files",
}
