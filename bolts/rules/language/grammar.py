"""The grammar, in Lark's notation. A keyword is reserved only where it could stand."""

GRAMMAR = r"""
?rule: select ";"?
?statement: (create | show | describe | drop) ";"?

create: "CREATE"i "STREAM"i name "(" columns ")" "WITH"i "(" options ")"
show: "SHOW"i "STREAMS"i
describe: "DESCRIBE"i "STREAM"i name
drop: "DROP"i "STREAM"i name
columns: _list{column}?                             -> many
column: name type ["DEFAULT"i default]
?default: literal | MINUS NUMBER                    -> negative_number
type: name | name "(" type ")" -> array_type | name "(" fields ")" -> struct_type
fields: _list{column}                               -> many
options: _list{option}?                             -> many
option: name "=" literal                            -> many

select: "SELECT"i items "FROM"i name ["AS"i? name] ["WHERE"i expression] ["GROUP"i "BY"i expressions] \
        ["HAVING"i expression] ["ORDER"i "BY"i orderings] ["LIMIT"i literal]
items: _list{item}                                  -> many
item: expression ["AS"i name] | star                -> item
star: STAR ["EXCEPT"i "(" names ")"] ["REPLACE"i "(" replacements ")"]
names: _list{name}                                  -> many
replacements: _list{replacement}                    -> many
replacement: expression "AS"i name                  -> item
orderings: _list{ordering}                          -> many
ordering: expression "ASC"i? -> ascending | expression "DESC"i -> descending
expressions: _list{expression}                      -> many

?expression: conjunction | conjunction (OR conjunction)+    -> chain
?conjunction: negation | negation (AND negation)+           -> chain
?negation: comparison | NOT negation                        -> prefix
?comparison: sum
    | comparison (EQUAL | COMPARE) sum                      -> binary
    | comparison [NOT] LIKE sum                             -> predicate
    | comparison [NOT] BETWEEN sum _and sum                 -> between
    | comparison [NOT] IN "(" expressions ")"               -> in_list
    | comparison [NOT] IN array                             -> predicate
    | comparison IS [NOT] NULL                              -> is_null
_and: AND
?sum: product | sum (PLUS | MINUS | BAR | CARET) product            -> binary
?product: signed | product (STAR | SLASH | PERCENT | AMPERSAND) signed -> binary
?signed: postfix | (MINUS | PLUS) signed                    -> prefix
?postfix: _path{postfix} | name | call | literal | case | "(" expression ")"
    | postfix DOT STAR                                      -> qualified_star
?array: _path{array} | name | call
_path{base}: member{base} | index{base} | slice{base}
member{base}: base (ARROW | DOT) name
index{base}: base BRACKET expression "]"
slice{base}: base BRACKET [expression] ":" [expression] "]"

case: CASE [expression] branches ["ELSE"i expression] "END"i
branches: ("WHEN"i expression "THEN"i expression)+          -> many
call: name "(" arguments ")" ["FILTER"i "(" "WHERE"i expression ")"] [over]
arguments: _list{argument}?                                 -> many
?argument: expression | STAR                                -> star
over: "OVER"i "(" ["PARTITION"i "BY"i expressions] ["WHEN"i expression] ")" -> many

literal: NUMBER -> number | STRING -> string | (TRUE | FALSE | NULL) -> word
name: NAME | QUOTED_NAME
_list{each}: each ("," each)*

OR: "OR"i
AND: "AND"i
NOT: "NOT"i
LIKE: "LIKE"i
BETWEEN: "BETWEEN"i
IN: "IN"i
IS: "IS"i
CASE: "CASE"i
TRUE: "TRUE"i
FALSE: "FALSE"i
NULL: "NULL"i
EQUAL: "="
COMPARE: /<=|>=|<>|!=|<|>/
PLUS: "+"
MINUS: "-"
BAR: "|"
CARET: "^"
STAR: "*"
SLASH: "/"
PERCENT: "%"
AMPERSAND: "&"
ARROW: "->"
DOT: "."
BRACKET: "["
NAME: /[^\W\d]\w*/
QUOTED_NAME: /`[^`]+`/
NUMBER: /([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?/
STRING: /"(?:[^"\\]|\\.|"")*"|'(?:[^'\\]|\\.|'')*'/s
COMMENT.2: /--[^\n]*|\/\*.*?\*\//s
SPACE: /[\s\ufeff]+/
%ignore COMMENT
%ignore SPACE
"""
