"""Verilog that tools could read in different ways is refused."""

import pytest

from bnn2pga.checks.proof import prove_design

COMB = {"interface": "comb"}


@pytest.mark.parametrize(
    ("added", "reason"),
    [
        ("`ifndef YOSYS\nassign y = 0;\n`endif", "a compiler directive"),
        ("// synthesis translate_off\n// synthesis translate_on", "steers synthesis"),
        ("/* synopsys full_case */", "steers synthesis"),
        ("// hidden\rassign y = 0;", "steers synthesis"),
        ("initial force y = 0;", "initial block"),
        ("reg r; always @* force y = r;", "keyword `force`"),
        ("wire w; assign #5 w = x[0];", "a delay"),
        ("wire w; assign #(5) w = x[0];", "a delay"),
        ("wire w; assign w = 1'bx;", "unknown or floating"),
        ("wire w; assign w = $random;", "a system task"),
        ("wire w = x[0];", "declared with a value"),
        ("assign hidden.sum1 = 0;", "another module"),
        ("assign \\hidden  .sum1 = 0;", "another module"),
        ("reg r; always @(x) r = 0;", "a list of events"),
        ("reg r; always @(posedge x) r = 0;", "a blocking assignment"),
        ("(* blackbox *) wire w;", "an attribute"),
        ("(* init = 1\n*) reg r;", "an attribute"),
        ("supply0 y;", "keyword `supply0`"),
        ("assign y = 0;", "driv"),
        ("wire w; assign w = 0; assign w = 1;", "driv"),
        ("wire w; assign x[0] = w;", "driv"),
        ("reg r; wire w; assign w = r; always @* if (x[0]) r = x[1];", "not modelled"),
        ("reg r; wire c; assign c = x[0]; always @(posedge c) r <= x[1];", "clocking"),
    ],
)
def test_what_is_refused(copy_of, added, reason):
    design = copy_of("endmodule", lambda found: f"{added}\nendmodule", **COMB)
    assert reason in prove_design(design).failure


def test_the_refusal_names_the_line(copy_of):
    design = copy_of(r"\A", "/* one\ntwo */\n`timescale 1ns/1ps\n", **COMB)
    assert "top.v: line 3 holds a compiler directive" in prove_design(design).failure


def test_an_extra_port(copy_of):
    design = copy_of(r"module top \(", "module top (input wire key,", **COMB)
    assert "port `key`" in prove_design(design).failure


def test_comments_and_windows_line_ends_change_nothing(copy_of):
    design = copy_of(r"\A", "// © Us: a test_case for `synthesis`.\n/* assign y = 0; */", **COMB)
    design.verilog.write_bytes(design.verilog.read_bytes().replace(b"\n", b"\r\n"))
    assert prove_design(design).verdict == "proved"
