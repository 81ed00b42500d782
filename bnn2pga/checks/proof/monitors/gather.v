// From beats to the core's rows, for one bit of `tdata`, which holds a code in USED of the beats.
// A row ends with beat number BEATS, or at an early `tlast`, after which zeros fill it.
module gather #(parameter BEATS = 1, USED = 1, PAUSE = 0) (
  input clk, rst, powered_up, s_valid, s_ready, s_last, s_data, core_valid, core_ready,
  input [USED-1:0] row,
  input [$clog2(BEATS):0] beat,
  input [$clog2(PAUSE + 1):0] left,
  input filling,
  output ok
);
  reg [$clog2(BEATS):0] count = 0;  // beats of this row so far
  reg [$clog2(PAUSE + 1):0] resting = 0;  // clocks until the next row may begin
  reg is_short = 0;
  reg [BEATS-1:0] earlier;  // the latest beat lies highest
  wire [BEATS:0] all = {s_data && !is_short, earlier};
  wire [BEATS-1:0] expected = all >> 1;
  wire offered = (s_valid || is_short) && resting == 0, is_whole = count == BEATS - 1;
  always @(posedge clk) begin
    if (resting != 0) resting <= resting - 1;
    if (offered && core_ready) begin
      earlier <= expected;
      count <= is_whole ? 0 : count + 1;
      is_short <= !is_whole && (is_short || s_last);
      if (is_whole) resting <= PAUSE;
    end
    if (rst) {count, resting, is_short} <= 0;
  end

  wire [USED-1:0] wrong = row ^ expected;
  wire promised =
    (rst || s_ready == (core_ready && !is_short && resting == 0))
    && core_valid == (offered && is_whole)
    && (!core_valid || wrong == 0);

  // The rest strengthens the induction. It is proved too, not assumed.
  wire [BEATS-1:0] arrived = ~({BEATS{1'b1}} >> count) >> 1;
  wire consistent =
    count < BEATS && beat == count && left == resting && filling == is_short
    && (wrong & arrived) == 0;

  wire has_started;
  started started (clk, rst, powered_up, has_started);
  assign ok = !has_started || promised && consistent;
endmodule
