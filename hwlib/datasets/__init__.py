"""Readers and generators of the workbook's data, and of yours."""

from hwlib.datasets.course import yelp
from hwlib.datasets.rating_files import Ratings, ratings
from hwlib.datasets.regression import Dataset, film_reviews, hotel_reviews, prostate, table
from hwlib.datasets.splits import split

__all__ = [
    "Dataset",
    "Ratings",
    "film_reviews",
    "hotel_reviews",
    "prostate",
    "ratings",
    "split",
    "table",
    "yelp",
]
