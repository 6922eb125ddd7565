"""Penalised Cox models, trees and small neural networks that are saved as JSON."""
