"""Raw scans to MNI space: one file a step, and the pipeline that orders them."""
