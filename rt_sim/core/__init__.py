"""What everything else stands on: kernels, records, the device contract and errors."""
