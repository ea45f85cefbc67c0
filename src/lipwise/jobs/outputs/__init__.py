"""Results as files: subtitles, annotations, tables and pages."""
