"""Labelled pages to a run folder: embedder, classifier and calibration."""
