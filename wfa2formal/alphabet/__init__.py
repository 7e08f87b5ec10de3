"""The tokens that a network reads, and the way from a sample's rows to their ids."""

from wfa2formal.alphabet.codebook import learn_codebook
from wfa2formal.alphabet.encoding import Alphabet, Task
from wfa2formal.alphabet.rows import Sample
from wfa2formal.alphabet.tokenizer import Text, Tokenizer
from wfa2formal.alphabet.vectors import read_vectors

__all__ = ["Alphabet", "Sample", "Task", "Text", "Tokenizer", "learn_codebook", "read_vectors"]
