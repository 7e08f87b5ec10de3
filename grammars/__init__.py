"""The lark grammars, installed as `wfa2formal.grammars`."""
