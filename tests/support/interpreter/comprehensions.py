"""Teaches Jinja2 list comprehensions, by running each of their parts as a template of its own."""

from jinja2 import nodes
from jinja2.parser import Parser


class ComprehendingParser(Parser):
    """`compile_tree` makes a template of a list of statements."""

    def __init__(self, environment, source, compile_tree):
        super().__init__(environment, source)
        self.compile_tree = compile_tree

    def parse_list(self):
        self.stream.expect("lbracket")
        items = []
        while not self.stream.skip_if("rbracket"):
            items.append(self.parse_expression())
            if self.stream.current.test("name:for"):
                return self._comprehension(*items)
            self.stream.skip_if("comma")
        return nodes.List(items)

    def _comprehension(self, entry):
        loops = []
        while self.stream.skip_if("name:for"):
            target = self.parse_assign_target(extra_end_rules=("name:in",))
            self.stream.expect("name:in")
            items = self.parse_or()
            loops.append(
                (target, items, self.parse_or() if self.stream.skip_if("name:if") else None)
            )
        self.stream.expect("rbracket")
        body = nodes.ExprStmt(nodes.Call(nodes.Name("keep_", "load"), [entry], [], None, None))
        names = {name.name for name in body.find_all(nodes.Name)}
        for target, items, test in reversed(loops):
            body = nodes.For(target, items, [body], [], test, False)
            names |= {name.name for name in body.find_all(nodes.Name) if name.ctx == "load"}
        names = sorted(names - {"keep_"})
        for name in body.find_all(nodes.Name):
            # Or it would mean one of the loops above.
            name.name = "loop_" if name.name == "loop" else name.name
        template = self.compile_tree([body])

        def run(*values):
            kept = []
            given = dict(zip(names, values, strict=True))
            template.render(given, keep_=kept.append, loop_=given.get("loop"))
            return kept

        # In one list, since every rendering copies all the globals.
        known = self.environment.globals.setdefault("comprehensions_", [])
        known.append(run)
        own = nodes.Getitem(
            nodes.Name("comprehensions_", "load"), nodes.Const(len(known) - 1), "load"
        )
        return nodes.Call(own, [nodes.Name(name, "load") for name in names], [], None, None)
