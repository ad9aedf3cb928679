"""In every language, additions in one place merge, and no name ends up defined twice."""

import pytest

from coase.syntax.merging.files import FileConflict, Merged, merge_file
from tests.support.sides import both, sides

# Ours adds `alpha` and theirs `beta`, in each kind of place.
SAMPLES = {
    "m.py": """
           from __future__ import annotations

           import abc
        o+ import alpha1
        t+ import beta1
           from zoo import (
               ant,
        o+     alpha2,  # Ours.
        t+     beta2,
           )

           __all__ = [
               "Shape",
        o+     "alpha3",
        t+     "beta3",
           ]
        o+ alpha4 = 1
        t+ beta4 = 2
           TABLE = {
               "k": 1,
        o+     "alpha5": 2,
        t+     "beta5": 3,
           }


           class Shape:
               size: int
        o+     alpha6: int = field()
        t+     beta6: int = field()

               def area(self):
                   return 0
        o+
        o+     # Ours.
        o+     @property
        o+     def alpha7(self):
        o+         return 0
        t+
        t+     @property
        t+     def beta7(self):
        t+         return 0
        """,
    "m.js": """
           const zoo = require('zoo');
        o+ const alpha1 = require('one');
        t+ const beta1 = require('two');
           const {
             ant,
        o+   alpha2,
        t+   beta2,
           } = require('ants');

           class Shape {
             size = 1;
        o+   alpha3() {}
        t+   beta3() {}
           }
        o+
        o+ exports.alpha4 = function (a) {
        o+   return run(a);
        o+ };
        t+
        t+ exports.beta4 = (a) => {
        t+   return run(a);
        t+ };

           module.exports = {
             zoo,
        o+   alpha5: 1,
        t+   beta5,
           };
        """,
    "m.ts": """
           import zoo, {
             ant,
        o+   alpha1,
        t+   type beta1,
           } from "zoo";
        t+ import * as beta2 from "two";
        o+ import alpha2 from "one";

           export interface Shape {
             size: number;
        o+   alpha3?: string;
        t+   beta3(): void;
           }
           export enum Kind {
             Ant,
        o+   alpha4,
        t+   beta4 = 7,
           }
           export class Box {
             size = 1;
        o+   @Input()
        o+   alpha5() {}
        t+   @Input()
        t+   beta5() {}
           }
        o+ export function alpha6() {}
        t+ export function beta6() {}
           export {
             ant,
        o+   alpha7,
        t+   beta7,
           };
        o+ export * from "./alpha8";
        t+ export { a } from "./beta8";
        """,
    "m.rs": """
           use zoo::{
               ant,
        o+     alpha1,
        t+     deep::beta1,
           };
        o+ use one::alpha2;
        t+ use two::x as beta2;

           struct Shape {
               size: u8,
        o+     /// Ours.
        o+     #[serde(skip)]
        o+     alpha3: u8,
        t+     #[serde(skip)]
        t+     beta3: u8,
           }
           enum Kind {
               Ant,
        o+     alpha4(u8),
        t+     beta4,
           }
           impl Shape {
               fn area() {}
        o+     fn alpha5() {}
        t+     fn beta5() {}
           }
        o+ impl alpha6 for Shape {}
        t+ impl beta6 for Shape {}
        """,
    "m.go": """
           package m

           import (
           \t"abc"
        o+ \t"alpha1"
        t+ \t"beta1"
           )

           const (
           \tAnt = iota
        o+ \talpha2
        t+ \tbeta2
           )

           type Shape struct {
           \tsize int
        o+ \talpha3 int
        t+ \tbeta3 string
           }

           type Sized interface {
           \tSize() int
        o+ \talpha4()
        t+ \tbeta4() int
           }
        o+
        o+ // Ours.
        o+ func (s *Shape) alpha5() {}
        t+
        t+ func (s Shape) beta5() {}
        """,
    "M.java": """
           import abc.Ant;
        o+ import one.alpha1;
        t+ import two.beta1;

           enum Kind {
               ANT,
        o+     alpha2,
        t+     beta2,
               ZOO;

               int size;
        o+     int alpha3;
        t+     long beta3;
           }

           class Shape {
               Shape() {}
        o+     @Override
        o+     void alpha4() {}
        t+     @Override
        t+     void beta4(int a) {}
           }
        """,
    "m.kt": """
           import abc.Ant
        o+ import one.alpha1
        t+ import two.beta1

           enum class Kind {
               ANT,
        o+     alpha2,
        t+     beta2(1),
           }

           class Shape {
               val size = 1
        o+     val alpha3 = 1
        t+     var beta3 = 2

               fun area() = 0
        o+     fun alpha4() {}
        t+     fun beta4() = 1
           }
        """,
    "m.c": """
           #include <abc.h>
        o+ #include <alpha1.h>
        t+ #include <beta1.h>

           enum kind {
               ANT,
        o+     alpha2,
        t+     beta2 = 4,
           };
           struct shape {
               int size;
        o+     int alpha3;
        t+     char *beta3;
           };
        o+ int alpha4(void) { return 0; }
        t+ char *beta4(void) { return 0; }
        """,
    "m.hpp": """
           #ifndef M_H
           #define M_H
           #include <abc>
        o+ #include <alpha1>
        t+ #include <beta1>

           namespace m {
           class Shape {
            public:
             int area();
        o+   int alpha2();
        t+   int &beta2() { return size; }
           };
        o+ template <class T> void alpha3() {}
        t+ void beta3() {}
           }
           #endif
        """,
    "M.cs": """
           using Abc;
        o+ using One.alpha1;
        t+ using One.beta1;

           namespace M
           {
               enum Kind
               {
                   Ant,
        o+         alpha2,
        t+         beta2 = 4,
               }

               class Shape
               {
                   int size;
        o+         int alpha3;
        t+         long beta3;
                   void Area() {}
        o+         int alpha4 { get; set; }
        t+         void beta4() {}
               }
           }
        """,
    "m.rb": """
           require "abc"
        o+ require "alpha1"
        t+ require 'beta1'

           class Shape
             TABLE = {
               size: 1,
        o+     alpha2: 1,
        t+     beta2: 2,
             }

             def area
               0
             end
        o+
        o+   # Ours.
        o+   def alpha3
        o+     1
        o+   end
        t+
        t+   def beta3
        t+     2
        t+   end
           end
        """,
    "m.php": """
           <?php
           use Abc\\Ant;
        o+ use One\\alpha1;
        t+ use Two\\X as beta1;

           enum Kind {
               case Ant;
        o+     case alpha2;
        t+     case beta2; // Theirs.
           }
           class Shape {
               public $size;
        o+     public $alpha3;
        t+     private $beta3;
               function area() {}
        o+     function alpha4() {}
        t+     function beta4($a) {}
           }
        """,
    "m.swift": """
           import Abc
        o+ import alpha1
        t+ import beta1

           enum Kind {
               case ant
        o+     case alpha2
        t+     case beta2(Int)
           }
           struct Shape {
               var size: Int
        o+     var alpha3: Int
        t+     let beta3: Int
               func area() -> Int { 0 }
        o+     func alpha4() -> Int { 1 }
        t+     func beta4() -> Int { 2 }
           }
        """,
    "m.sh": """
           area() { :; }
        o+ alpha1() { echo 1; }
        t+ beta1() { echo 2; }
           area
        """,
    "m.toml": """
           [project]
           dependencies = [
               "abc",
        o+     "alpha1>=1",  # Ours.
        t+     "beta1[x]",
           ]
        o+ alpha2 = 1
        t+ beta2 = 2
        o+
        o+ # Ours.
        o+ [tool.alpha3]
        o+ a = 1
        t+
        t+ # Theirs.
        t+ [tool.beta3]
        t+ b = 1

           # The last.
           [zoo]
        """,
    "m.json": """
           {
             "dependencies": {
               "abc": "1",
        o+     "alpha1": "1",
        t+     "beta1": "2",
               "zoo": "1"
             },
        o+   "alpha2": [1],
        t+   "beta2": {},
             "name": "m"
           }
        """,
}


@pytest.mark.parametrize("path", SAMPLES)
def test_additions_in_one_place_merge(path: str) -> None:
    outcome = merge_file(path, *sides(SAMPLES[path]))
    assert isinstance(outcome, Merged), outcome.reason
    assert outcome.content.decode() == both(SAMPLES[path]).decode()


@pytest.mark.parametrize(
    ("path", "number"),
    [(path, n) for path, annotated in SAMPLES.items() for n in range(9) if f"beta{n}" in annotated],
)
def test_a_name_that_both_add_is_never_there_twice(path: str, number: int) -> None:
    name = f"alpha{number}"
    outcome = merge_file(path, *sides(SAMPLES[path].replace(f"beta{number}", name)))
    assert isinstance(outcome, FileConflict) or outcome.content.count(name.encode()) == 1
