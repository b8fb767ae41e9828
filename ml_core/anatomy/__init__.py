"""From a T1 to labels, and from any morphometry to volumes, percentiles and change over visits."""
