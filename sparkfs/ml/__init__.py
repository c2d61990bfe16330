"""Spark ML stages. A saved stage records its module, so the paths of these modules are fixed."""

from sparkfs.ml.analyzer import TextAnalyzer
from sparkfs.ml.classifier import TermClassifier, TermClassifierModel
from sparkfs.ml.selector import TermSelector, TermSelectorModel

__all__ = ["TermClassifier", "TermClassifierModel", "TermSelector", "TermSelectorModel", "TextAnalyzer"]
