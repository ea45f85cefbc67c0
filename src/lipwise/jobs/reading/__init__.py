"""A loaded model at work: on files, on transcripts and on live streams."""
