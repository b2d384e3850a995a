"""Turns the values of the records topic into JSON, whatever their format."""

from leafwatch.agents.formats.converter import Converted, Converter
from leafwatch.agents.formats.errors import RegistryUnavailable

__all__ = ["Converted", "Converter", "RegistryUnavailable"]
