"""Why one model answered as it did."""
