from hypothesis import given
from hypothesis import strategies as st

from abreast.schema.settings.variants import Variant
from abreast.timing.placement import Cpu, claim, describe, divide, neighbours, own_cores, read_topology
from tests.support import write

# Two nodes of four cores. CPU n + 8 is the second thread of core n.
SERVER = [Cpu(number, number % 8 // 4, str(number % 8)) for number in range(16)]


def shares(**axes):
    variant = Variant(**axes)
    count, best_first = claim([variant], SERVER)
    return divide(sorted(best_first[:count]), variant, SERVER)


def test_threads_get_whole_cores_of_one_node():
    assert shares(threads=4) == [[4, 5, 6, 7]]


def test_an_instance_does_not_straddle_nodes_while_another_node_has_room():
    assert shares(threads=3, instances=2) == [[5, 6, 7], [1, 2, 3]]


def test_second_threads_are_used_only_when_the_cores_run_out():
    assert shares(threads=8) == [list(range(8))]
    assert shares(threads=4, instances=3)[2] == [12, 13, 14, 15]


def test_binding_to_a_node_reserves_and_gives_all_of_it():
    assert shares(threads=2, bind="node") == [[4, 5, 6, 7, 12, 13, 14, 15]]
    assert shares(threads=4, instances=2, bind="node") == [[4, 5, 6, 7, 12, 13, 14, 15], [0, 1, 2, 3, 8, 9, 10, 11]]


def test_instances_that_share_a_node_pin_their_threads_to_different_cores():
    node = [4, 5, 6, 7, 12, 13, 14, 15]
    assert own_cores(node, Variant(threads=2, instances=2, bind="node"), SERVER) == [[6, 7], [4, 5]]
    assert own_cores(node, Variant(threads=2, instances=2, bind="none"), SERVER) == [[], []]


def test_unbound_instances_get_no_cores_and_too_many_threads_share_all():
    assert shares(instances=2, bind="none") == [[], []]
    assert shares(threads=9, instances=2) == [list(range(16))] * 2


@given(st.integers(1, 16), st.integers(1, 16))
def test_instances_that_fit_never_share_a_cpu(threads, instances):
    found = shares(threads=threads, instances=min(instances, 16 // threads))
    assert {len(share) for share in found} == {threads}
    assert len({cpu for share in found for cpu in share}) == threads * len(found)


def test_the_topology_is_read_from_sysfs_and_is_flat_where_that_is_silent(tmp_path):
    write(tmp_path, {"cpu0/node1/x": "", "cpu0/topology/thread_siblings_list": "0,8\n"})
    assert read_topology(tmp_path, [0, 3]) == [Cpu(0, 1, "0,8"), Cpu(3, 0, "3")]


def test_the_proof_names_cores_and_nodes():
    assert describe([[5, 6], [3, 4]], SERVER) == "5,6 (node 1); 3,4 (node 0,1)"


def test_a_spare_core_is_another_physical_one_in_the_same_node():
    assert neighbours(7, SERVER) == [6, 5, 4, 14, 13, 12]
