package example.shop;

import jakarta.persistence.CascadeType;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.OneToMany;
import java.util.ArrayList;
import java.util.List;

@Entity
class Basket {
    @Id
    @GeneratedValue(strategy = GenerationType.IDENTITY)
    Long id;

    String label;
    int total;

    @OneToMany(mappedBy = "basket", cascade = CascadeType.ALL)
    List<Item> items = new ArrayList<>();

    void add(String name) {
        Item item = new Item();
        item.basket = this;
        item.name = name;
        items.add(item);
        total++;
    }
}
