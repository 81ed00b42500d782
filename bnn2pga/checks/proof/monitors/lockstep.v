// The array's handshake. All its registers move when `advance` is high, and only then, so a row's
// result is at the output after STAGES such clocks.
module lockstep #(parameter STAGES = 1) (
  input clk, rst, powered_up, s_valid, s_ready, m_valid, m_ready, advance,
  input [STAGES-1:0] filled,
  output ok
);
  reg [STAGES-1:0] rows = 0;  // which stages hold a row that was taken
  always @(posedge clk) begin
    if (advance) rows <= {rows, s_valid};
    if (rst) rows <= 0;
  end

  wire promised =
    m_valid == rows[STAGES-1] && advance == (!m_valid || m_ready) && (rst || s_ready == advance);

  wire has_started;
  started started (clk, rst, powered_up, has_started);
  assign ok = !has_started || promised && filled == rows;
endmodule
