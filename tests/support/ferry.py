"""One small MDP in the model checkers' formats, and the answers to queries about it.

From home (x=0) the road takes 4 and leads to town (x=1). The ferry takes 1: with chances 1/2, 1/4
and 1/4 it reaches town, returns, or sinks (x=2). Waiting in town pays a fare of 2 a step.
"""

import math

PRISM = """\
mdp
const double p; // the chance of arriving, in Ærø
const int road = 4;
formula arrived = x=1;
module trip
    x : [0..2];
    [road] x=0 -> (x'=1);
    [ferry] x=0 -> p:(x'=1) + (1-p)/2:true + (1-p)/2:(x'=2);
    [] arrived -> true;
endmodule
label "town" = arrived;
label "sunk" = x=2;
rewards "time" x=0 : 1; [road] true : road-1; endrewards
rewards "fare" x=1 : 2; x=2 : 1; endrewards
"""

EXPLICIT = {
    "m.tra": "# Transitions (MDP)\n3 3 5\n0 0 1 1 road\n0 1 1 0.5 ferry\n0 1 0 1/4 ferry\n"
    "0 1 2 0.25 ferry\n1 0 1 1\n",
    "m.lab": '0="init" 1="deadlock" 2="town" 3="sunk"\n0: 0\n1: 2\n2: 1 3\n',
    "m.sta": "(x)\n0:(0)\n1:(1)\n2:(2)\n",
    "m1.srew": '# Reward structure "time"\n# State rewards\n3 1\n0 1\n',
    "m1.trew": '# Reward structure "time"\n# Transition rewards\n3 3 1\n0 0 1 3\n',
    "m2.srew": '# Reward structure "fare"\n# State rewards\n3 2\n1 2\n2 1\n',
}

ANSWERS = {
    'Pmax=? [F "town"]': 1,
    'Pmin=? [F "town"]': 2 / 3,
    "Pmax=? [ F x=2 ]": 1 / 3,
    'Pmax=? [F "sunk" | x+1=2]': 1,
    'Pmax=? [!"town" U "sunk"]': 1 / 3,
    'Pmax=? [x>0 U "sunk"]': 0,
    'Pmax=? [F<=2 "sunk"]': 1 / 4 + 1 / 16,
    'Pmin=? [x=0 U<3 "town"]': 1 / 2 + 1 / 8,
    'Pmax=? [F<=0 "town"]': 0,
    'R{"time"}min=? [F "town"]': 4,
    'R{"time"}max=? [F "town"]': math.inf,
    'R{"time"}min=? [F x>0]': 4 / 3,
    'R{"time"}max=? [C]': 4,
    'R{"time"}min=? [C<=2]': 1 + 1 / 4,
    'R{"fare"}max=? [Cdiscount=0.5]': 2,
    'R{"fare"}min=? [S]': 2 * 2 / 3 + 1 / 3,
    'Smax=? ["sunk"]': 1 / 3,
    "Tmax=? [F x>0]": 4 / 3,
}
