"""Segmenters cut frames into instances. One file each, behind the protocol in `base`."""
