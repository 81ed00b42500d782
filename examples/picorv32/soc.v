// A PicoRV32 with 64 kB of RAM and the network `digits`, all on Wishbone, for simulation.
`timescale 1ns / 1ps
module soc;
  reg clk = 0, rst = 1;
  always #5 clk = !clk;
  initial #40 rst = 0;

  wire cyc, stb, we, trap, network_ack;
  wire [3:0] sel;
  wire [31:0] address, written, network_word;
  wire to_network = address[31:28] == 4'h8, to_console = address[31:28] == 4'h9;
  reg ack = 0;
  reg [31:0] word;

  picorv32_wb #(.ENABLE_MUL(1), .BARREL_SHIFTER(1), .STACKADDR(32'h10000)) cpu (
    .wb_clk_i(clk), .wb_rst_i(rst), .trap(trap), .irq(32'd0),
    .wbm_cyc_o(cyc), .wbm_stb_o(stb), .wbm_we_o(we), .wbm_sel_o(sel), .wbm_adr_o(address),
    .wbm_dat_o(written), .wbm_dat_i(to_network ? network_word : word), .wbm_ack_i(ack | network_ack)
  );

  digits network (
    .clk(clk), .rst(rst), .irq(),
    .wb_cyc(cyc), .wb_stb(stb && to_network), .wb_we(we), .wb_sel(sel), .wb_adr(address[5:2]),
    .wb_dat_w(written), .wb_dat_r(network_word), .wb_ack(network_ack)
  );

  reg [31:0] ram [0:16383];
  initial $readmemh("firmware.hex", ram);
  integer lane;
  always @(posedge clk) begin
    ack <= cyc && stb && !to_network && !ack;
    word <= ram[address[15:2]];
    if (cyc && stb && we && !to_network && !ack) begin
      if (to_console) $display("%0d", written);
      else for (lane = 0; lane < 4; lane = lane + 1)
        if (sel[lane]) ram[address[15:2]][8*lane +: 8] <= written[8*lane +: 8];
    end
    if (trap && !rst) $finish;
  end
endmodule
