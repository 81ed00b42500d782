// Whether the design has a defined state: since power-up, or else since its first reset.
module started (input clk, rst, powered_up, output yes);
  reg is_first = 1, earlier;
  assign yes = is_first ? powered_up : earlier;
  always @(posedge clk) begin
    is_first <= 0;
    earlier <= yes | rst;
  end
endmodule
