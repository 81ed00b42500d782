// The tree's handshake, for one bit of the result. It follows one row, which the solver chooses.
module queue #(parameter STAGES = 1, LATENCY = 3, BITS = 3, WORDS = 4) (
  input clk, rst, powered_up, s_valid, s_ready, m_valid, m_ready, m_data,
  input result,  // of the row that was accepted STAGES clocks ago
  input [BITS-1:0] accepted, written, read,
  input [STAGES-1:0] in_flight,
  output [BITS-2:0] address,  // any one place in the memory; the chosen row goes there
  input word,  // what that place holds
  output ok
);
  reg [STAGES-1:0] takes = 0;
  wire take = s_valid & s_ready, arrives = takes[STAGES-1], give = m_valid & m_ready;
  assign address = $anyconst;
  wire now = $anyseq, choose = now && accepted[BITS-2:0] == address;
  // Of the rows that are not yet given: all, those past the pipeline, those before the chosen one.
  reg [BITS-1:0] pending = 0, landed = 0, ahead;
  reg [$clog2(LATENCY + 1)-1:0] age;  // clocks since the chosen row was taken, up to LATENCY
  reg following = 0, expected;
  wire is_next = following && ahead == 0;
  always @(posedge clk) begin
    takes <= {takes, take};
    pending <= pending + take - give;
    landed <= landed + arrives - give;
    ahead <= (following ? ahead : pending) - give;
    following <= following ? !(is_next && give) : take && choose;
    age <= following ? age + (age < LATENCY) : 1;
    if (age == STAGES) expected <= result;
    if (rst) {takes, pending, landed, following} <= 0;
  end

  wire promised =
    pending <= WORDS + 1
    && (!m_valid || pending != 0)  // nothing is invented or repeated
    && (!is_next || m_valid == (age == LATENCY))  // nothing is lost, early, late or withdrawn
    && (!(is_next && m_valid) || m_data == expected)  // nothing is reordered or changed
    && (s_ready || rst || pending >= LATENCY + m_valid);  // only a stalled output holds the input up

  // The one lemma: rows leave the shift register `takes` in the order in which they entered it.
  // It speaks of this monitor alone, and spares the solver adding up that register's bits.
  wire in_order =
    (!arrives || landed != pending)
    && (!following || age > STAGES || (age == STAGES) == (arrives && landed == ahead));
  reg was_in_order = 1;
  always @(posedge clk) was_in_order <= rst || was_in_order && in_order;

  // The rest strengthens the induction. It is proved too, not assumed.
  reg [BITS-1:0] given = 0;
  always @(posedge clk) given <= rst ? 0 : given + give;
  wire [BITS-2:0] due = given + ahead;
  wire is_flying = landed <= ahead && ahead < pending;
  wire is_stored = ahead < landed && (is_next && m_valid || word == expected);
  wire consistent =
    in_flight == takes && read == given + m_valid
    && written == given + landed && accepted == given + pending
    && m_valid <= landed && landed <= pending && pending <= WORDS + m_valid
    && (!following || age >= 1 && age <= LATENCY && address == due)
    && (!following || (age <= STAGES ? is_flying : is_stored));

  wire has_started;
  started started (clk, rst, powered_up, has_started);
  assign ok = !has_started || !was_in_order || promised && consistent;
endmodule
