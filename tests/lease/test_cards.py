"""Usage: test_cards.py HEDDLE MOCKS HAS_CUDA. Tests leases on real cards, over mocks of NVML and CUDA.

The mock of CUDA aborts if a lease starts it without need, or asks it for a context."""

import sys
import unittest

from support import LeaseTest, replace

MOCKS, HAS_CUDA = sys.argv.pop(1), sys.argv.pop(1) == "1"
A, B = (f"GPU-{digits}000000-0000-0000-0000-000000000000" for digits in ("a1", "a2"))
PROHIBITED, EXCLUSIVE = 2, 3
GIB = 1 << 30


def card(uuid: str, sm: int = 90, used: int = 1, mode: int = 0, computing: int = 0, drawing: int = 0) -> str:
    return f"{uuid} {sm} 8192 {used} {mode} {computing} {drawing} Mock {sm}\n"


class Cards(LeaseTest):
    def setUp(self) -> None:
        super().setUp()
        self.env |= {"HEDDLE_MACHINE": "", "LD_LIBRARY_PATH": MOCKS, "MOCK_CARDS": str(self.folder / "cards")}

    def install(self, *cards: str) -> None:
        replace(self.folder / "cards", "".join(cards))

    def test_the_inventory(self) -> None:
        self.install(card(A, used=1024, drawing=1), card(B, 86, computing=1))
        first, second = self.status()["gpus"]
        self.assertEqual(first, {"index": 0, "model": "Mock 90", "uuid": A, "pci_bus_id": "0000:3b:00.0", "sm": "9.0",
                                 "memory": 8 * GIB, "virtual": False, "state": "free", "leased_memory": 0,
                                 "free_memory": 7 * GIB})
        self.assertEqual((second["state"], second["free_memory"]), ("foreign", 0))

    def test_cards_are_known_by_uuid_whatever_their_order(self) -> None:
        self.install(card(A), card(B))
        self.hold("0")
        self.install(card(B), card(A))
        self.assertEqual(self.visible(), f"{B} 0")
        self.install(card(A))
        self.heddle("run", "--no-wait", "true", status=75)

    def test_an_outer_list_of_cards(self) -> None:
        self.install(card(A), card(B))
        for outer in "1", B, "GPU-A2", "1,7,0":
            self.assertEqual(self.visible(CUDA_VISIBLE_DEVICES=outer), f"{B} 1")
        self.heddle("run", "true", status=69, CUDA_VISIBLE_DEVICES="GPU-a")

    def test_numbers_are_cuda_s_where_cards_differ(self) -> None:
        self.install(card(A, 75), card(B))
        self.assertEqual(self.visible(CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID"), f"{A} 0")
        if HAS_CUDA:
            self.assertEqual(self.visible(CUDA_VISIBLE_DEVICES="0", MOCK_CUDA_CARD="a2"), f"{B} 1")
        else:
            self.heddle("run", "true", status=69, CUDA_VISIBLE_DEVICES="0")

    def test_mig_instances_are_leased_one_by_one(self) -> None:
        self.install(card(A), card("MIG-11"), card("MIG-22"))
        self.assertEqual(self.visible(CUDA_VISIBLE_DEVICES="MIG-22"), "MIG-22 1")
        self.hold("0")
        self.assertEqual(self.visible(), "MIG-22 1")

    def test_cards_in_other_use_are_passed_over(self) -> None:
        hidden_process, full_desktop = card(A, used=500), card(A, used=8000, drawing=1)
        for busy in card(A, computing=20), card(A, mode=PROHIBITED), hidden_process, full_desktop:
            self.install(busy, card(B))
            self.assertEqual(self.visible("--memory", "1GB"), f"{B} 1")
        self.install(card(A, computing=1))
        self.assertEqual(self.visible(HEDDLE_IGNORE_FOREIGN="1"), f"{A} 0")
        self.install(card(A, computing=1, mode=EXCLUSIVE))
        self.heddle("run", "--no-wait", "true", status=75, HEDDLE_IGNORE_FOREIGN="1")
        self.install(card(A, mode=PROHIBITED))
        self.assertIn("prohibited", self.heddle("run", "true", status=69))

    def test_a_waiter_gets_the_card_once_the_outside_program_ends(self) -> None:
        self.install(card(A, computing=1), card(B))
        wide = self.enqueue("--count", "2")
        self.assertEqual(self.visible(), f"{B} 1")
        self.install(card(A), card(B))
        self.assertEqual(wide.line(), "0,1")

    def test_holders_of_shares_are_not_taken_for_outside_programs(self) -> None:
        share = "--share", "--memory", "2GiB"
        self.install(card(A), card(B))
        self.hold("0", *share)
        self.install(card(A, used=2048, computing=1), card(B))
        self.assertEqual(self.visible(*share), f"{A} 0")
        for full in card(A, used=7000, computing=2), card(A, mode=EXCLUSIVE):
            self.install(full, card(B))
            self.assertEqual(self.visible(*share), f"{B} 1")


if __name__ == "__main__":
    unittest.main()
