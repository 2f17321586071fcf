"""Pages, charts and exports of what analysis returns."""
